package model

// Upload says where the files that a task writes under {out} are sent.
type Upload struct {
	UploadTo string `json:"upload_to,omitempty" yaml:"upload_to"`
	// Overwrite allows replacing files that were at the destination already.
	Overwrite bool `json:"overwrite,omitempty" yaml:"overwrite"`
}

// An UploadClaim says which task a name at the destination belongs to. A file
// there is that task's own only if it has one of the two sizes.
type UploadClaim struct {
	Task int64 // its number, or zero for nobody
	// Size is that of the file last about to be sent, and Former that of the
	// one that it was to replace, or UnknownSize if there was none.
	Size, Former Bytes
}
