package web

import (
	_ "embed"
	"reflect"
	"strings"
	"sync"

	"github.com/danielgtaylor/huma/v2"
	"go.yaml.in/yaml/v4"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/web/api"
)

//go:embed fields.yaml
var fieldsYAML []byte

// fieldDescriptions maps the name of a Go type, and then a JSON key, to a description.
var fieldDescriptions = sync.OnceValue(func() (descriptions map[string]map[string]string) {
	if err := yaml.Unmarshal(fieldsYAML, &descriptions); err != nil {
		panic("web/fields.yaml: " + err.Error())
	}
	return descriptions
})

// enums lists the values of the named strings that replies hold.
var enums = map[reflect.Type][]any{
	reflect.TypeFor[model.JobState](): {
		model.JobRunning, model.JobPaused, model.JobDone, model.JobFailed, model.JobCancelled,
	},
	reflect.TypeFor[model.TaskState](): {model.TaskPending, model.TaskDone, model.TaskFailed},
	reflect.TypeFor[model.Verdict]():   {model.NeedsAttention, model.ShuttingDown, model.Healthy, model.Busy, model.Idle},
	reflect.TypeFor[model.AlarmKind](): enumOf(model.AlarmKinds),
	reflect.TypeFor[model.Severity]():  {model.SeverityError, model.SeverityWarning},
	reflect.TypeFor[model.TroubleKind](): {
		model.TroubleUnreachable, model.TroubleErrors, model.TroubleLogin, model.TroubleThrottled,
	},
	reflect.TypeFor[model.Scope]():   {model.OfSite, model.OfHost, model.OfDataset, model.OfJob},
	reflect.TypeFor[model.Unit]():    {model.UnitBytes, model.UnitRate, model.UnitPercent, model.UnitCount},
	reflect.TypeFor[api.Answer]():    {api.Leased, api.Wait, api.Finished},
	reflect.TypeFor[api.EventKind](): {api.DatasetChanged, api.JobChanged, api.TaskChanged, api.Gap},
}

// enumOf converts a list to the type that huma takes.
func enumOf[T ~string](values []T) (enum []any) {
	for _, value := range values {
		enum = append(enum, value)
	}
	return enum
}

// describeFields gives the properties of a schema their descriptions and enums. T is the
// struct that the schema was made from, or one that is embedded in it.
func describeFields(schema *huma.Schema, t reflect.Type) {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	typeName, _, _ := strings.Cut(t.Name(), "[") // The name of a generic type has its arguments.
	for field := range t.Fields() {
		key, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if field.Anonymous && key == "" {
			describeFields(schema, field.Type)
			continue
		}
		property, description := schema.Properties[key], fieldDescriptions()[typeName][key]
		if property == nil {
			continue
		}
		// Sizes and lengths of time already say how they are written, which is of no use alone.
		if description != "" && property.Description != "" {
			description += " " + property.Description
		}
		property.Description = description
		if values, isEnum := enums[field.Type]; isEnum {
			property.Enum = values
		}
	}
}
