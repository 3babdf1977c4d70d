package catalog

import (
	"crypto/sha256"
	"encoding/binary"
	"hash/crc32"

	"github.com/sluice/sluice/store"
)

// Identities are stored, so nothing in this file may change.

// identify hashes a name. Identities that share a prefix lie together in the
// store's index, so a commit of many rewrites a few of its pages, and not all.
func identify(prefix uint32, name []byte) store.Identity {
	var id store.Identity
	sum := sha256.Sum256(name)
	binary.BigEndian.PutUint32(id[:], prefix)
	copy(id[4:], sum[:])
	return id
}

// prefixOf returns the prefix that an identity was made with.
func prefixOf(id store.Identity) uint32 { return binary.BigEndian.Uint32(id[:]) }

// identifyName gives one prefix to names that differ only in the last three
// digits of their numbers, as the consecutive files of most datasets do.
func identifyName(name string) store.Identity {
	rounded := make([]byte, 0, 256)
	digits := 0
	for _, c := range []byte(name + "/") {
		if '0' <= c && c <= '9' {
			digits++
		} else {
			rounded = rounded[:len(rounded)-min(digits, 3)]
			digits = 0
		}
		rounded = append(rounded, c)
	}
	return identify(crc32.ChecksumIEEE(rounded), []byte(name))
}

// shuffleKeyOf decides a task's shard and its place in a shuffle. It depends
// on names alone, so every machine gets the same from any copy of a list.
func shuffleKeyOf(name string) uint64 {
	sum := sha256.Sum256([]byte(name))
	return binary.BigEndian.Uint64(sum[:])
}

// mix is the output function of SplitMix64. Users rely on the order that a seed gives.
func mix(x uint64) uint64 {
	x += 0x9e3779b97f4a7c15
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}
