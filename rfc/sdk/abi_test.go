package sdk

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/spile-agent/spile/internal/rfcstandin"
)

func TestLayouts(t *testing.T) {
	if reflect.TypeFor[uintptr]().Size() != 8 {
		t.Skip("the published offsets are for 64 bits")
	}
	var inC []string
	for _, c := range []struct {
		name    string
		goType  reflect.Type
		size    uintptr
		offsets []uintptr
	}{
		{"RFC_CONNECTION_PARAMETER", reflect.TypeFor[connectionParameter](), 16, []uintptr{0, 8}},
		{"RFC_ERROR_INFO", reflect.TypeFor[errorInfo](), 1752, []uintptr{0, 4, 8, 264, 1288, 1330, 1334, 1342, 1444, 1546, 1648}},
		{"RFC_PARAMETER_DESC", reflect.TypeFor[parameterDesc](), 328, []uintptr{0, 64, 68, 72, 76, 80, 88, 96, 158, 318, 320}},
		{"RFC_FIELD_DESC", reflect.TypeFor[fieldDesc](), 104, []uintptr{0, 64, 68, 72, 76, 80, 84, 88, 96}},
	} {
		var offsets []uintptr
		for f := range c.goType.Fields() {
			if f.Name != "_" {
				offsets = append(offsets, f.Offset)
				inC = append(inC, fmt.Sprintf("offsetof(%s, %s) == %d", c.name, strings.Replace(f.Name, "kind", "type", 1), f.Offset))
			}
		}
		inC = append(inC, fmt.Sprintf("sizeof(%s) == %d", c.name, c.goType.Size()))
		if c.goType.Size() != c.size || !slices.Equal(offsets, c.offsets) {
			t.Errorf("%s has size %d and offsets %v, want %d and %v", c.name, c.goType.Size(), offsets, c.size, c.offsets)
		}
	}
	t.Run("in C", func(t *testing.T) { rfcstandin.Assert(t, inC) })
}

func TestReturnCodeNames(t *testing.T) {
	for rc, want := range map[returnCode]string{
		7: "RFC_CANCELED", rcIllegalState: "RFC_ILLEGAL_STATE", rcBufferTooSmall: "RFC_BUFFER_TOO_SMALL",
		33: "RFC_LOCKING_FAILURE", 34: "return code 34",
	} {
		if got := new(caller).failure(rc).Error(); got != want+": " {
			t.Errorf("got %q, want %s", got, want)
		}
	}
}
