package document

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"path"
	"strings"

	"github.com/emend/emend/internal/office"
	"github.com/emend/emend/internal/xlsx"
)

func readOffice(ctx context.Context, f *fileReader) error {
	archive, err := office.Open(bytes.NewReader(f.Data), int64(len(f.Data)))
	if err != nil {
		return officeError(err)
	}
	switch main := archive.Main(); {
	case strings.HasPrefix(main, "word/"):
		return officeError(readDocx(ctx, archive, f))
	case strings.HasPrefix(main, "xl/") && path.Ext(main) == ".xml":
		return officeError(readXlsx(ctx, archive, f))
	case main != "", bytes.Contains(f.Data[:min(len(f.Data), 100)], []byte("opendocument")):
		return refuse(Unknown, "of office files only .docx and .xlsx are read: save it as one of them, or as PDF")
	}
	return refuse(Unknown, archiveAdvice)
}

func officeError(err error) error {
	switch {
	case errors.Is(err, office.ErrTooLarge):
		return refuse(TooLarge, "%v", err)
	case errors.Is(err, office.ErrDamaged):
		return refuse(Broken, "%v", err)
	}
	return err
}

// refuseCompoundFile tells apart the two things in Microsoft's older container.
func refuseCompoundFile(_ context.Context, f *fileReader) error {
	encrypted := strings.Join(strings.Split("EncryptedPackage", ""), "\x00") // in UTF-16
	if bytes.Contains(f.Data, []byte(encrypted)) {
		return refuse(Locked, "the file is locked with a password")
	}
	return refuse(Unknown, ".doc, .xls, .ppt and .msg files are not read: save it as .docx, .xlsx, PDF or .eml")
}

// readXlsx makes a page of each visible sheet: its name, and a line for each visible row.
func readXlsx(ctx context.Context, archive *office.Archive, f *fileReader) error {
	book, err := xlsx.Open(bytes.NewReader(f.Data), int64(len(f.Data)))
	if err != nil {
		return err
	}
	first := len(f.texts)
	for i, sheet := range book.Sheets {
		if sheet.Hidden {
			f.omit(sheet.Name)
			continue
		}
		if err := f.addSheet(ctx, book, i); err != nil {
			return err
		}
	}
	if f.number == 0 {
		return refuse(Broken, "the workbook has no visible sheet")
	}
	pictures, err := loadPictures(archive, archive.Under("xl/media/"))
	if err != nil {
		return err
	}
	return f.addPictures(strings.Join(f.texts[first:], ""), pictures)
}

func (f *fileReader) addSheet(ctx context.Context, book *xlsx.Workbook, index int) error {
	name := book.Sheets[index].Name
	var text strings.Builder
	text.WriteString("Sheet: " + oneLine(name))
	hasHidden := false
	for row, err := range book.Rows(index) {
		if err := cmp.Or(err, context.Cause(ctx)); err != nil {
			return err
		}
		if row.Hidden {
			hasHidden = true
			continue
		}
		separator := "\n"
		for _, cell := range row.Cells {
			text.WriteString(separator + cellText(cell.String()))
			separator = "\t"
			if err := f.expect(1, text.Len()); err != nil {
				return err
			}
		}
	}
	if hasHidden {
		f.omit(name + " (hidden rows)")
	}
	return f.add(Page{}, text.String())
}

// loadPictures unpacks parts, up to twice the size of the largest file in all.
func loadPictures(archive *office.Archive, parts []string) ([]File, error) {
	var pictures []File
	left := 2 * MaxFileBytes
	for _, part := range parts {
		data, err := archive.Bytes(part, left)
		if err != nil {
			return nil, err
		}
		left -= len(data)
		pictures = append(pictures, File{Name: path.Base(part), Data: data})
	}
	return pictures, nil
}
