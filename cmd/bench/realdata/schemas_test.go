//go:build libraries

package realdata

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/santhosh-tekuri/jsonschema/v6"
)

const treeSchema = `{"type": "object", "required": ["name"], "properties": {
	"name": {"type": "string", "pattern": "^[a-z]+[0-9]$"}, "height": {"type": "number", "maximum": 99.5},
	"kind": {"enum": ["oak", "birch"]}, "planted": {"type": "string", "format": "date"},
	"seedlings": {"type": "array", "items": {"$ref": %q}}}}`

// validateTrees validates a good tree, and one with a bad seedling.
func validateTrees(validate func(tree any) error) string {
	tree := func(height float64) any {
		seedling := map[string]any{"name": "birch1", "height": height}
		return map[string]any{"name": "birch8", "kind": "birch", "planted": "2026-01-02", "seedlings": []any{seedling}}
	}
	return fmt.Sprintln(validate(tree(2)), validate(tree(100)))
}

func TestKinOpenAPI(t *testing.T) {
	library[*openapi3.T]{
		build: func() *openapi3.T {
			const tree = "#/components/schemas/Tree"
			paths := forWords(5, `, "/%s": {"get": {"x-team": ["forest"], "responses": {"200": {"description": "a tree",
				"content": {"application/json": {"schema": {"$ref": "`+tree+`"}}}}}}}`)
			return must(openapi3.NewLoader().LoadFromData(fmt.Appendf(nil, `{"openapi": "3.0.3", "info": {"title": "Forest", "version": "1"},
				"paths": {%s}, "components": {"schemas": {"Tree": `+treeSchema+`}}}`, paths[1:], tree)))
		},
		ask: func(api *openapi3.T) string {
			schema := api.Paths.Find("/birch1").Get.Responses.Status(200).Value.Content.Get("application/json").Schema.Value
			return fmt.Sprintln(api.Validate(context.Background()), schema == api.Components.Schemas["Tree"].Value,
				validateTrees(func(tree any) error { return schema.VisitJSON(tree) }), string(must(api.MarshalJSON())))
		},
		answerHas: `<nil> true <nil> Error at "/seedlings/0/height"`,
	}.check(t)
}

func TestJSONSchema(t *testing.T) {
	library[*jsonschema.Schema]{
		build: func() *jsonschema.Schema {
			compiler := jsonschema.NewCompiler()
			compiler.AssertFormat()
			source := must(jsonschema.UnmarshalJSON(strings.NewReader(fmt.Sprintf(treeSchema, "#"))))
			return must(compiler, compiler.AddResource("urn:tree", source)).MustCompile("urn:tree")
		},
		ask:         func(schema *jsonschema.Schema) string { return validateTrees(schema.Validate) },
		answerHas:   "<nil> jsonschema validation failed",
		saveRefusal: "frozen.Drop(",
	}.check(t)
}
