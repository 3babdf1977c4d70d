package model

// A HostUse is what one of several machines asks of a server that they all fetch from.
type HostUse struct {
	Origin string `json:"origin"`
	// Open counts the connections that the server may see, and Connected those of them that it has accepted.
	Open      int `json:"open,omitempty"`
	Connected int `json:"connected,omitempty"`
	// Wanted is how many connections the machine has work for.
	Wanted int `json:"wanted,omitempty"`
	// Refusals counts the times, so far, that the server has said that it is too busy.
	Refusals int `json:"refusals,omitempty"`
	// Pause is how much longer the server has asked to be left alone.
	Pause Duration `json:"pause,omitempty"`
	// Worked says that the server has let the machine in.
	Worked bool `json:"worked,omitempty"`
}

// A Share is one machine's part of the caps that hold for several together.
type Share struct {
	// Version rises with each share that the machine is given.
	Version int64
	// Streams caps the connections to each origin.
	Streams map[string]int
	// Rate caps the bytes a second over all servers, unless it is zero.
	Rate Rate
}
