// Package scaffold writes the files that a new task starts from. It never changes a file that exists.
package scaffold

import (
	"bytes"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"text/template"

	"github.com/go-json-experiment/json"

	"github.com/emend/emend/docs/schemas"
	"github.com/emend/emend/internal/yamlfile"
	"github.com/emend/emend/repair/check"
	"github.com/emend/emend/repair/task"
)

// editorFolder, beside the config, holds the schemas by which editors complete keys.
const editorFolder = ".emend"

// Plan says what to write. The task and its sample go in the current folder.
type Plan struct {
	Name string

	// SchemaFile or Labels gives the form of a reply. With neither, the task is an example to change.
	SchemaFile string
	Labels     []string

	// Config is the path of the config, and Model the provider's name for its model.
	Config, Model string
}

// TaskFile is the path of the task.
func (p Plan) TaskFile() string { return p.Name + ".yaml" }

// SampleFile is the path of the sample jobs.
func (p Plan) SampleFile() string { return p.Name + ".jsonl" }

// A File is one that the plan needs.
type File struct {
	Path string

	// Kept says that it was there already.
	Kept bool

	content []byte

	// shared says that several tasks use it, so that it may be there.
	shared bool
}

// Write makes all the files that are missing, or none. It refuses if the task or its sample exists.
func (p Plan) Write() ([]File, error) {
	files, err := p.files()
	if err != nil {
		return nil, err
	}
	for i, f := range files {
		_, err := os.Lstat(f.Path)
		files[i].Kept = err == nil
		if files[i].Kept && !f.shared {
			return nil, fmt.Errorf("%s exists, and init overwrites nothing: pick another name, or move it away", f.Path)
		}
	}
	var made []string
	for _, f := range files {
		if f.Kept {
			continue
		}
		if err := f.create(); err != nil {
			for _, path := range made {
				_ = os.Remove(path) // the first failure is the one to report
			}
			return nil, err
		}
		made = append(made, f.Path)
	}
	return files, nil
}

func (f File) create() error {
	if err := os.MkdirAll(filepath.Dir(f.Path), fs.ModePerm); err != nil {
		return err
	}
	file, err := os.OpenFile(f.Path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	_, err = file.Write(f.content)
	if err := errors.Join(err, file.Close()); err != nil {
		return errors.Join(err, os.Remove(f.Path))
	}
	return nil
}

func (p Plan) files() ([]File, error) {
	if filepath.Clean(p.Config) == p.TaskFile() {
		return nil, fmt.Errorf("%s is the config's name: pick another for the task", p.Config)
	}
	sample, err := p.sample()
	if err != nil {
		return nil, err
	}
	configDir := filepath.Dir(p.Config)
	taskSchema := filepath.Join(configDir, editorFolder, "task.json")
	values := map[string]any{
		"Name": p.Name, "Labels": p.Labels, "SchemaFile": filepath.ToSlash(p.SchemaFile), "Model": p.Model,
		"TaskFile":     relative(configDir, p.TaskFile()),
		"TaskSchema":   relative(".", taskSchema),
		"ConfigSchema": editorFolder + "/config.json",
	}
	return []File{
		{Path: p.TaskFile(), content: render("task.yaml.tmpl", values)},
		{Path: p.SampleFile(), content: sample},
		{Path: p.Config, content: render("config.yaml.tmpl", values), shared: true},
		{Path: taskSchema, content: schemas.Task, shared: true},
		{Path: filepath.Join(configDir, editorFolder, "config.json"), content: schemas.Config, shared: true},
	}, nil
}

// relative returns a path as a file in dir names it.
func relative(dir, path string) string {
	from, _ := filepath.Abs(dir) // with no current folder, nothing can be written either
	to, _ := filepath.Abs(path)
	if short, err := filepath.Rel(from, to); err == nil {
		to = short
	}
	return filepath.ToSlash(to)
}

// form compiles the schema or the labels, so that no task is written that would not load.
func (p Plan) form() (*task.Definition, error) {
	d := &task.Definition{Name: p.Name}
	source := "--labels"
	for _, label := range p.Labels {
		d.Labels = append(d.Labels, check.Label{Name: label})
	}
	if p.SchemaFile != "" {
		source = p.SchemaFile
		data, err := yamlfile.Read(p.SchemaFile)
		if err != nil {
			return nil, err
		}
		if _, err := yamlfile.Decode(p.SchemaFile, data, &d.Schema); err != nil {
			return nil, err
		}
	}
	data, err := json.Marshal(d)
	if err != nil {
		return nil, err
	}
	if _, err := task.Parse(source, data, task.Env{}); err != nil {
		return nil, errors.New(strings.Replace(err.Error(), ":1: ", ": ", 1)) // the line is not the user's
	}
	return d, nil
}

//go:embed *.tmpl
var templates embed.FS

func render(name string, values map[string]any) []byte {
	t := template.Must(template.New(name).Funcs(template.FuncMap{"yaml": yamlText}).ParseFS(templates, name))
	var out bytes.Buffer
	if err := t.Execute(&out, values); err != nil {
		panic(err) // the templates and the keys of their values are fixed
	}
	return out.Bytes()
}

var (
	plainText = regexp.MustCompile(`^\pL[\pL\pN_./-]*( [\pL\pN_./-]+)*$`)
	yamlWord  = regexp.MustCompile(`(?i)^(true|false|null|yes|no|on|off)$`)
)

// yamlText quotes what YAML would not read as this very text.
func yamlText(text string) string {
	if plainText.MatchString(text) && !yamlWord.MatchString(text) {
		return text
	}
	return strconv.Quote(text)
}
