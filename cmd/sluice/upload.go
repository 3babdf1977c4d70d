package main

import (
	"github.com/spf13/pflag"

	"github.com/sluice/sluice/model"
)

func addUploadFlags(flags *pflag.FlagSet, u *model.Upload) {
	flags.StringVar(&u.UploadTo, "upload-to", "", "the `URL` or path of a directory to which whatever tasks write under {out} is sent")
	flags.BoolVar(&u.Overwrite, "overwrite", false, "let uploads replace files that are at the destination already")
}
