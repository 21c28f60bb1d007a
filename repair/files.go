package repair

// File is a document as it was saved: a PDF, an image, a mail or an office file.
type File struct {
	// Name is how evidence and messages speak of the file.
	Name string `json:"name"`
	Data []byte `json:"data"`
}
