package interlock_test

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/interlock/interlock"
	"github.com/interlock/interlock/composition"
	"github.com/interlock/interlock/internal/testutil/workload"
)

var noObjection = interlock.InterceptorFunc(func(context.Context, interlock.AgentContext) (interlock.Verdict, error) {
	return interlock.Allow(), nil
})

func benchEmitter(cfg interlock.Config, n int, i interlock.Interceptor, opts ...interlock.RegisterOption) *interlock.Emitter {
	emitter := interlock.NewEmitter(cfg)
	for index := range n {
		emitter.Register(fmt.Sprint("guard-", index), i, opts...)
	}
	return emitter
}

func benchEmit(emitter *interlock.Emitter, args any) func(*testing.B) {
	return benchEmitUnderSpec(interlock.Spec01, emitter, args)
}

func benchEmitUnderSpec(spec interlock.Spec, emitter *interlock.Emitter, args any) func(*testing.B) {
	return func(b *testing.B) {
		session := interlock.NewBuilder(interlock.Session{AgentID: "bench", Spec: spec})
		b.ReportAllocs()
		for b.Loop() {
			if _, err := emitter.Emit(context.Background(), session.PreToolCall("call-1", "tool", args)); err != nil {
				b.Fatal(err)
			}
		}
	}
}

// BenchmarkEmit times building and emitting a tool call through five
// interceptors, beside the baseline: the hashing that the identity of contract 0.1 needs.
func BenchmarkEmit(b *testing.B) {
	emitter := benchEmitter(interlock.Config{}, 5, noObjection)
	for _, payload := range workload.Payloads(uint64(time.Now().UnixNano())) {
		b.Run(payload.Name+"/baseline", func(b *testing.B) {
			preimage := make([]byte, 2*len(payload.JSON)+250)
			for b.Loop() {
				sha256.Sum256(preimage)
			}
		})
		var asMap map[string]any
		require.NoError(b, json.Unmarshal(payload.JSON, &asMap))
		asStruct := reflect.New(structFor(asMap)).Interface()
		require.NoError(b, json.Unmarshal(payload.JSON, asStruct))
		b.Run(payload.Name+"/raw", benchEmit(emitter, payload.JSON))
		b.Run(payload.Name+"/raw-0.8", benchEmitUnderSpec(interlock.Spec08, emitter, payload.JSON))
		b.Run(payload.Name+"/map", benchEmit(emitter, asMap))
		b.Run(payload.Name+"/struct", benchEmit(emitter, asStruct))
	}
}

// structFor returns the type that a program would declare for v.
func structFor(v any) reflect.Type {
	switch v := v.(type) {
	case nil:
		return reflect.TypeFor[*string]()
	case []any:
		return reflect.SliceOf(structFor(v[0]))
	case map[string]any:
		var fields []reflect.StructField
		for key, value := range v {
			fields = append(fields, reflect.StructField{Name: strings.ToUpper(key), Type: structFor(value), Tag: reflect.StructTag(`json:"` + key + `"`)})
		}
		return reflect.StructOf(fields)
	}
	return reflect.TypeOf(v)
}

func BenchmarkInterceptors(b *testing.B) {
	small := workload.Payloads(1)[0].JSON
	for _, n := range []int{1, 21} {
		b.Run(fmt.Sprint(n), benchEmit(benchEmitter(interlock.Config{}, n, noObjection), small))
	}
	b.Run("5-honoring-deadlines", benchEmit(benchEmitter(interlock.Config{}, 5, noObjection, interlock.HonorsDeadline()), small))

	parallel := interlock.Config{Composition: composition.AllMustAllow()}
	b.Run("5-parallel", benchEmit(benchEmitter(parallel, 5, noObjection), small))
	slow := interlock.InterceptorFunc(func(context.Context, interlock.AgentContext) (interlock.Verdict, error) {
		time.Sleep(10 * time.Millisecond)
		return interlock.Allow(), nil
	})
	b.Run("8-parallel-waiting-10ms", benchEmit(benchEmitter(parallel, 8, slow), small))
}

func BenchmarkParseContext(b *testing.B) {
	wire, err := interlock.NewBuilder(interlock.Session{AgentID: "bench"}).PreToolCall("call-1", "tool", workload.Payloads(1)[0].JSON).MarshalJSON()
	require.NoError(b, err)
	b.ReportAllocs()
	for b.Loop() {
		if err := interlock.ParseContext(wire).Err(); err != nil {
			b.Fatal(err)
		}
	}
}
