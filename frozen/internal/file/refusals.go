package file

import (
	"fmt"
	"reflect"

	"github.com/memyard/memyard/internal/engine/layout"
)

// Each of these says how to go on, in words that can be pasted into a program.

func refuseUnsaveable(o *layout.Op) {
	advice := "Leave it out with SaveWith and the rule " + layout.Drop.For(o.Name)
	if kind := o.Type.Kind(); kind == reflect.Func || kind == reflect.Chan {
		advice = fmt.Sprintf("If the loaded value needs one, give both SaveWith and Load the rule frozen.Supply(%q, value). "+
			"If not, give SaveWith the rule %s", o.Name, layout.Drop.For(o.Name))
	}
	layout.Refuse(o.Path, o.Reason+". "+advice)
}

// refuseKept gets two names, which differ for an interface: that of the field, and that of what is kept.
func refuseKept(path, reason, field, name string) {
	advice := fmt.Sprintf("Give its target a name with frozen.RegisterSingleton, or give both SaveWith and Load the rule frozen.Supply(%q, value)", field)
	if reason == layout.BecauseExtensions {
		advice = "Keep the message as the bytes of proto.Marshal, or leave its extensions out with SaveWith and the rule " + layout.Drop.For(field)
	} else if reason != layout.BecauseRule {
		advice += ". If it is plain data, give both the rule " + layout.Plain.For(name)
	}
	layout.Refuse(path, "cannot be saved, because "+reason+". "+advice)
}

func refuseSingleton(o *layout.Op) {
	layout.Refuse(o.Path, fmt.Sprintf("points to a %v that the program has in a package-level variable, and a loaded copy would not be == to it. "+
		"Give it a name with frozen.RegisterSingleton, before both Save and Load. If it is never compared, give SaveWith the rule %s",
		o.Type.Elem(), layout.Plain.For(layout.TypeName(o.Type))))
}
