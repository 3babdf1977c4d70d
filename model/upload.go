package model

// Upload says where the files that a task writes under {out} are sent.
type Upload struct {
	UploadTo string `json:"upload_to,omitempty" yaml:"upload_to"`
	// Overwrite allows replacing files that were at the destination already.
	Overwrite bool `json:"overwrite,omitempty" yaml:"overwrite"`
}
