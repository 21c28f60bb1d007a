package task

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/emend/emend/internal/yamlfile"
)

// defaultAuditShare is the share of values that are audited under a calibration, unless flag.sample gives another.
const defaultAuditShare = 0.02

// Calibration is the file that `emend calibrate` writes, and confidence.calibration names.
type Calibration struct {
	// With 95% confidence, fewer than MaxWrong of the values that reach Threshold are wrong.
	Threshold *float64 `json:"threshold"`
	MaxWrong  float64  `json:"max_wrong"`

	// Of the Cases that it was found from, the threshold Published some, and of those some were Wrong.
	Cases     int `json:"cases"`
	Published int `json:"published"`
	Wrong     int `json:"wrong"`

	Basis
}

// Basis is what a calibration belongs to.
type Basis struct {
	Task    string   `json:"task"`
	Version string   `json:"task_version"`
	Models  []string `json:"models"`

	// Keys has a hash for each key of the task that bears on what is published.
	Keys map[string]string `json:"keys"`
}

// ReadCalibration reads and checks the file at path.
func ReadCalibration(path string) (*Calibration, error) {
	data, err := yamlfile.Read(path)
	if err != nil {
		return nil, err
	}
	var c Calibration
	if _, err := yamlfile.Decode(path, data, &c); err != nil {
		return nil, err
	}
	hasThreshold := c.Threshold != nil && *c.Threshold >= 0 && *c.Threshold <= 1
	hasPromise := c.MaxWrong > 0 && c.MaxWrong < 1
	if !hasThreshold || !hasPromise || c.Keys == nil {
		return nil, fmt.Errorf("%s is no calibration: it needs a threshold, max_wrong and keys, "+
			"as `emend calibrate` writes them", path)
	}
	return &c, nil
}

// calibration sets the threshold and the promise from the file that the task names.
func (c *compiler) calibration() (err error) {
	var name string
	if c.Confidence != nil {
		name = c.Confidence.Calibration
		c.Confidence.Calibration = "" // a compiled definition names no file
	}
	if name != "" && c.Confidence.Min != 0 {
		return c.file.Errorf("/confidence/min", "confidence takes min or calibration, not both")
	}
	if name == "" && !c.env.Calibrating {
		return nil
	}
	c.task.Basis, err = c.basis()
	if err == nil && !c.env.Calibrating {
		err = c.useCalibration(name)
	}
	if err != nil {
		return c.file.Errorf("/confidence/calibration", "confidence.calibration: %w", err)
	}
	return nil
}

func (c *compiler) useCalibration(name string) error {
	if c.dir == "" {
		return errors.New("only a task that is loaded from a file can name another file")
	}
	calibration, err := ReadCalibration(c.path(name))
	if err != nil {
		return err
	}
	if changes := c.task.Basis.changesSince(calibration.Basis); changes != nil {
		return fmt.Errorf("%s is stale, since %s: run `emend calibrate` again", name, strings.Join(changes, ", and "))
	}
	c.Confidence.Min = *calibration.Threshold
	c.task.Confidence.Min = *calibration.Threshold
	c.task.Confidence.MaxWrong = calibration.MaxWrong
	return nil
}

func (c *compiler) basis() (*Basis, error) {
	var keys map[string]jsontext.Value
	if err := json.Unmarshal(c.meaning, &keys); err != nil {
		return nil, err
	}
	for _, harmless := range []string{"name", "breaker", "source", "fallback", "keep", "flag"} {
		delete(keys, harmless)
	}
	if c.Flag != nil && c.Flag.When != "" {
		keys["flag.when"] = jsontext.Value(c.Flag.When)
	}
	b := &Basis{Task: c.task.Name, Version: c.task.Version, Models: c.task.ModelIDs(), Keys: map[string]string{}}
	for key, value := range keys {
		sum := sha256.Sum256(value)
		b.Keys[key] = hex.EncodeToString(sum[:6])
	}
	return b, nil
}

// changesSince says what differs from old. A task that was loaded without its models is not judged by them.
func (b *Basis) changesSince(old Basis) (changes []string) {
	if b.Task != old.Task {
		return []string{fmt.Sprintf("it is for the task %.80q", old.Task)}
	}
	either := maps.Clone(old.Keys)
	maps.Copy(either, b.Keys)
	maps.DeleteFunc(either, func(key, _ string) bool { return b.Keys[key] == old.Keys[key] })
	if len(either) > 0 {
		changes = append(changes, fmt.Sprintf("the task's %s changed after version %s",
			strings.Join(slices.Sorted(maps.Keys(either)), ", "), old.Version))
	}
	if b.Models != nil && !slices.Equal(b.Models, old.Models) {
		changes = append(changes, fmt.Sprintf("its models changed from %q to %q", old.Models, b.Models))
	}
	return changes
}

// auditedFlag is the task's flag, with an audit sample if it makes a promise.
func (c *compiler) auditedFlag() *Flag {
	if !c.task.MakesPromise() {
		return c.Flag
	}
	var flag Flag
	if c.Flag != nil {
		flag = *c.Flag
	}
	if flag.Sample == 0 {
		flag.Sample = defaultAuditShare
	}
	return &flag
}
