package document

import (
	"context"
	"io"
	"runtime/debug"
	"sync"
	"sync/atomic"

	"github.com/klippa-app/go-pdfium"
	"github.com/klippa-app/go-pdfium/webassembly"
	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/experimental"
)

var codeDir atomic.Pointer[string]

// KeepCodeIn has the PDF reader's machine code kept in a folder, which saves later processes the seconds that it
// takes to compile. Nobody else may be able to write there. It has no effect once a PDF has been read.
func KeepCodeIn(dir string) { codeDir.Store(&dir) }

// pdfiumPool compiles PDFium at the first PDF.
var pdfiumPool = sync.OnceValues(func() (pdfium.Pool, error) {
	defer debug.FreeOSMemory() // compiling takes several times the memory that reading does
	if dir := codeDir.Load(); dir != nil {
		pool, err := startPDFiumIn(*dir)
		if err == nil { // a folder that is read-only, full or damaged costs only time
			return pool, nil
		}
	}
	return startPDFium(wazero.NewRuntimeConfig())
})

func startPDFiumIn(dir string) (pdfium.Pool, error) {
	cache, err := wazero.NewCompilationCacheWithDir(dir)
	if err != nil {
		return nil, err
	}
	return startPDFium(wazero.NewRuntimeConfig().WithCompilationCache(cache))
}

// startPDFium returns a pool of instances that have no files, no output and no real clock.
func startPDFium(runtime wazero.RuntimeConfig) (pdfium.Pool, error) {
	return webassembly.Init(webassembly.Config{
		Context:  experimental.WithCompilationWorkers(context.Background(), min(cap(slots), 2)),
		MaxTotal: cap(slots),
		FSConfig: wazero.NewFSConfig(),
		Stdout:   io.Discard,
		Stderr:   io.Discard,
		RuntimeConfig: runtime.
			WithCoreFeatures(api.CoreFeaturesV2 | experimental.CoreFeaturesExceptionHandling).
			WithMemoryLimitPages(pdfMemory / wasmPage).
			WithCloseOnContextDone(true),
	})
}
