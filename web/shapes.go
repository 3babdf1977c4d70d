package web

import (
	"cmp"
	"net/http"
	"slices"

	"github.com/sluice/sluice/web/api"
)

// This file has the inputs and outputs that many operations share. Those that
// are embedded in others are exported, because huma fills in no unexported field.

// empty is the input or the output of an operation that has none.
type empty struct{}

// NameParam is the name of a dataset or a job in a path.
type NameParam struct {
	Name string `path:"name" doc:"The name of the dataset or job, or ACCOUNT:NAME."`
}

// PageParams asks for a page of a list that may be very long.
type PageParams struct {
	After int64 `query:"after" minimum:"0" doc:"The \"next\" of the page before."`
	Limit int   `query:"limit" minimum:"1" maximum:"1000" default:"100" doc:"The most items to return."`
}

// optionalPageParams asks for a page of a list that is held in memory, or for all of it.
type optionalPageParams struct {
	After int64 `query:"after" minimum:"0" doc:"The \"next\" of the page before."`
	Limit int   `query:"limit" minimum:"1" maximum:"1000" doc:"The most items to return. Without it, all are."`
}

// request is an input that has only a body.
type request[T any] struct{ Body T }

// namedRequest is an input with a body, for the dataset or job that its path names.
type namedRequest[T any] struct {
	NameParam
	Body T
}

// reply is an output that has only a body.
type reply[T any] struct{ Body T }

func replyWith[T any](body T, err error) (*reply[T], error) { return &reply[T]{body}, err }

// createdReply has the status 201, or 200 for a request that has been made before.
type createdReply[T any] struct {
	Status int
	Body   T
}

func replyCreated[T any](isNew bool, body T) *createdReply[T] {
	if isNew {
		return &createdReply[T]{http.StatusCreated, body}
	}
	return &createdReply[T]{http.StatusOK, body}
}

// pageReply is an output whose body is a page of a list.
type pageReply[T any] = reply[api.Page[T]]

// wholeList makes one page of all the items.
func wholeList[T any](items []T) *pageReply[T] {
	if items == nil {
		items = []T{}
	}
	return &pageReply[T]{api.Page[T]{Items: items}}
}

// firstPage makes a page of up to limit items. Pass at least one more if there are more.
func firstPage[T any](items []T, limit int, cursor func(T) int64) *pageReply[T] {
	if len(items) <= limit {
		return wholeList(items)
	}
	return &pageReply[T]{api.Page[T]{Items: items[:limit], Next: cursor(items[limit-1])}}
}

// selectPage makes the page of items that was asked for, in order of their IDs.
func selectPage[T any](items []T, params optionalPageParams, id func(T) int64) *pageReply[T] {
	items = slices.DeleteFunc(items, func(item T) bool { return id(item) <= params.After })
	slices.SortFunc(items, func(a, b T) int { return cmp.Compare(id(a), id(b)) })
	return firstPage(items, cmp.Or(params.Limit, len(items)), id)
}
