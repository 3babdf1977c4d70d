package model

// A Pipeline is a GATES application that reads a job's files.
type Pipeline struct {
	// App is the path or URL of the application's XML description.
	App      string            `json:"app" yaml:"app"`
	Settings map[string]string `json:"settings,omitempty" yaml:"settings"`
}
