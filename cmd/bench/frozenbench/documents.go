package frozenbench

import (
	"flag"
	"path/filepath"

	"github.com/memyard/memyard/cmd/bench/measure"
	"github.com/memyard/memyard/cmd/internal/workload"
	"github.com/memyard/memyard/cmd/internal/workload/documents"
	"github.com/memyard/memyard/frozen"
)

var twilio = flag.String("twilio", "", "the `directory` with the JSON of twilio/twilio-oai, for frozen/documents-twilio")

func clientGoDocuments(r *measure.Report) {
	r.Note("The five OpenAPI files in `openapi/openapitest/testdata` of k8s.io/client-go v0.37.4, decoded into `any`. They repeat each other much.")
	documentsCase(r, filepath.Join(measure.ModuleDir("k8s.io/client-go@v0.37.4"), "openapi", "openapitest", "testdata"))
}

func twilioDocuments(r *measure.Report) {
	if *twilio == "" {
		panic("this case needs -twilio")
	}
	r.Note("The 55 API descriptions of twilio/twilio-oai at d50069b (MIT), decoded into `any`.")
	documentsCase(r, *twilio)
}

func documentsChild(args []string) measure.Values {
	return measure.WorkloadChild(documents.Workload(), workload.Config{Dir: args[1]})(args)
}

func documentsPeakChild(args []string) measure.Values {
	found, err := documents.Read(args[0])
	measure.Must(err)
	return measure.Values{peak: measure.PeakDuring(func() {
		_, err := frozen.Copy(found.Documents, frozen.Options{})
		measure.Must(err)
	})}
}

func documentsCase(r *measure.Report, dir string) {
	r.OnBothToolchains("go")
	s := run(r, documents.Workload(), dir)
	peaks := r.Interleave([]string{copied}, func(string) measure.Values { return r.Child("documents-peak", dir) })
	r.Show(atRest(s, s.Column("A walk (ms)", documents.Walking),
		s.Column("Decoding, with any Copy (ms)", documents.Decoding, documents.Copying), peaks.Column(peak, peak)),
		measure.Over(copied, plainGo))
}
