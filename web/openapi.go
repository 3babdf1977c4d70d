package web

import (
	"reflect"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humachi"
	"github.com/go-chi/chi/v5"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/web/api"
)

func newAPI(router chi.Router) huma.API {
	config := huma.DefaultConfig("Sluice", "1")
	// The stock docs page loads scripts from elsewhere, and the stock hook adds a field to every reply.
	config.DocsPath = ""
	config.SchemasPath = ""
	config.CreateHooks = nil
	config.Transformers = []huma.Transformer{replaceHumaErrors}
	config.Formats = map[string]huma.Format{jsonType: jsonFormat, "json": jsonFormat}
	config.RejectUnknownQueryParameters = true
	config.Servers = []*huma.Server{{URL: api.Prefix}}
	config.Components.SecuritySchemes = map[string]*huma.SecurityScheme{"token": {Type: "http", Scheme: "bearer"}}
	config.Security = []map[string][]string{{"token": {}}}
	config.Components.Schemas.RegisterTypeAlias(reflect.TypeFor[model.Bytes](), reflect.TypeFor[bytesSchema]())
	config.Components.Schemas.RegisterTypeAlias(reflect.TypeFor[model.Duration](), reflect.TypeFor[durationSchema]())
	return humachi.New(router, config)
}

// These stand for model.Bytes and model.Duration in schemas, so that model need not import huma.
type (
	bytesSchema    struct{}
	durationSchema struct{}
)

func (bytesSchema) Schema(huma.Registry) *huma.Schema {
	return numberOrText(huma.TypeInteger, `In bytes; a request may also give text such as "1.5GB".`)
}

func (durationSchema) Schema(huma.Registry) *huma.Schema {
	return numberOrText(huma.TypeNumber, `As text such as "1m30s"; a request may also give a number of seconds.`)
}

func numberOrText(numberType, description string) *huma.Schema {
	return &huma.Schema{Description: description, OneOf: []*huma.Schema{{Type: numberType}, {Type: huma.TypeString}}}
}

// completeDocument adds to the OpenAPI document what huma cannot derive from the handlers' types.
func completeDocument(document *huma.OpenAPI) {
	schemas := document.Components.Schemas
	document.Paths["/events"].Get.Responses["200"].Content = map[string]*huma.MediaType{
		eventStreamType: {Schema: schemas.Schema(reflect.TypeFor[api.Event](), true, "")},
	}

	// Huma documents its own errors, which replaceHumaErrors keeps from being sent.
	delete(schemas.Map(), "ErrorModel")
	delete(schemas.Map(), "ErrorDetail")
	refusal := &huma.Response{
		Description: "A refusal, which has changed nothing.",
		Content: map[string]*huma.MediaType{
			problemType: {Schema: schemas.Schema(reflect.TypeFor[api.Problem](), true, "")},
		},
	}
	for _, path := range document.Paths {
		for _, op := range []*huma.Operation{path.Get, path.Post, path.Put, path.Patch, path.Delete} {
			if op != nil {
				op.Responses["default"] = refusal
			}
		}
	}

	for name, schema := range schemas.Map() {
		describeFields(schema, schemas.TypeFromRef("#/components/schemas/"+name))
	}
}
