version: "2"
run:
  timeout: 20m
linters:
  default: standard
  enable: [bodyclose, copyloopvar, depguard, errorlint, gocognit, gocritic, intrange, misspell, nolintlint, revive, unconvert, unparam, usestdlibvars, usetesting, wastedassign]
  settings:
    gocognit:
      min-complexity: 30
    nolintlint:
      require-explanation: true
      require-specific: true
    depguard:
      rules:
        library:
          files: ["**/repair/**", "**/budget/**"]
          deny:
            - {pkg: github.com/nats-io, desc: repair and budget serve as a library without a broker}
            - {pkg: github.com/prometheus, desc: repair and budget serve as a library without metrics}
            - {pkg: github.com/emend/emend/consumer, desc: the worker imports the library and not the reverse}
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt]
