package document

import (
	"context"
	"errors"
	"runtime/debug"
	"sync"
	"sync/atomic"
	_ "unsafe" // for go:linkname

	_ "github.com/klippa-app/go-pdfium/webassembly" // has pdfiumModule linked in
	"github.com/klippa-app/go-pdfium/webassembly/imports"
	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/experimental"
	"github.com/tetratelabs/wazero/imports/wasi_snapshot_preview1"

	"github.com/emend/emend/repair/document/internal/tick"
)

// pdfiumModule is go-pdfium's build of PDFium, which it does not export.
//
//go:linkname pdfiumModule github.com/klippa-app/go-pdfium/internal/pdfium_wasm.Module
var pdfiumModule []byte

// pdfium is that module as machine code.
type pdfium struct {
	runtime wazero.Runtime
	code    wazero.CompiledModule
}

var codeDir atomic.Pointer[string]

// KeepCodeIn has the PDF reader's machine code kept in a folder, which saves later processes the seconds that it
// takes to compile. Nobody else may be able to write there. It has no effect once a PDF has been read.
func KeepCodeIn(dir string) { codeDir.Store(&dir) }

// compiledPDFium compiles PDFium at the first PDF.
var compiledPDFium = sync.OnceValues(func() (*pdfium, error) {
	defer debug.FreeOSMemory() // compiling takes several times the memory that reading does
	if dir := codeDir.Load(); dir != nil {
		compiled, err := startPDFiumIn(*dir)
		if err == nil { // a folder that is read-only, full or damaged costs only time
			return compiled, nil
		}
	}
	return startPDFium(wazero.NewRuntimeConfig())
})

func startPDFiumIn(dir string) (*pdfium, error) {
	cache, err := wazero.NewCompilationCacheWithDir(dir)
	if err != nil {
		return nil, err
	}
	return startPDFium(wazero.NewRuntimeConfig().WithCompilationCache(cache))
}

// tickFunction is an import that PDFium calls only to say that its memory has grown. Its loops are made to call it too.
const tickFunction = "emscripten_notify_memory_growth"

func startPDFium(config wazero.RuntimeConfig) (*pdfium, error) {
	module, err := tick.Insert(pdfiumModule, tickFunction)
	if err != nil {
		return nil, err
	}
	ctx := experimental.WithCompilationWorkers(context.Background(), min(cap(slots), 2))
	runtime := wazero.NewRuntimeWithConfig(ctx, config.
		WithCoreFeatures(api.CoreFeaturesV2|experimental.CoreFeaturesExceptionHandling).
		WithMemoryLimitPages(pdfMemory/wasmPage))
	code, err := runtime.CompileModule(ctx, module)
	if err == nil {
		err = provideImports(ctx, runtime)
	}
	if err != nil {
		return nil, errors.Join(err, runtime.Close(ctx))
	}
	return &pdfium{runtime, code}, nil
}

func provideImports(ctx context.Context, runtime wazero.Runtime) error {
	if _, err := wasi_snapshot_preview1.Instantiate(ctx, runtime); err != nil {
		return err
	}
	env := runtime.NewHostModuleBuilder("env")
	imports.NewFunctionExporter().ExportFunctions(env)
	env.NewFunctionBuilder().WithGoFunction(api.GoFunc(stopIfDone), []api.ValueType{api.ValueTypeI32}, nil).Export(tickFunction)
	_, err := env.Instantiate(ctx)
	return err
}

// stopIfDone ends the call into PDFium whose context is done. wazero makes an error of the panic.
func stopIfDone(ctx context.Context, _ []uint64) {
	if err := ctx.Err(); err != nil {
		panic(err)
	}
}

// instantiate returns an instance that has no files, no output and no real clock.
func (p *pdfium) instantiate(ctx context.Context) (api.Module, error) {
	return p.runtime.InstantiateModule(ctx, p.code, wazero.NewModuleConfig().WithName("").WithStartFunctions())
}
