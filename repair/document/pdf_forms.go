package document

// Constants of PDFium's interface.
const (
	annotationFreeText, annotationStamp, annotationInk, annotationWidget = 3, 13, 15, 20

	annotationHidden = 1<<1 | 1<<5

	fieldCheckBox, fieldRadioButton, fieldComboBox, fieldListBox, fieldText = 2, 3, 4, 5, 6

	fieldPassword = 1 << 13
)

// readAnnotations returns what was filled in or typed onto the page, and the area of what was stamped or drawn.
func (p *pdfPage) readAnnotations() (pieces []piece, drawn float32) {
	for i := range p.int("FPDFPage_GetAnnotCount", p.handle) {
		annotation := p.call("FPDFPage_GetAnnot", p.handle, uint64(i))
		box := p.rect("FPDFAnnot_GetRect", annotation)
		text := ""
		if p.int("FPDFAnnot_GetFlags", annotation)&annotationHidden == 0 && box.area() > 0 {
			switch p.int("FPDFAnnot_GetSubtype", annotation) {
			case annotationWidget:
				text = p.fieldValue(annotation)
			case annotationFreeText:
				text = p.text("FPDFAnnot_GetStringValue", annotation, p.key("Contents"))
			case annotationStamp, annotationInk:
				drawn += box.area()
			}
		}
		p.call("FPDFPage_CloseAnnot", annotation)
		if text = oneLine(text); text != "" {
			pieces = append(pieces, piece{rect: p.upright(box), text: text, field: true})
		}
	}
	return pieces, drawn
}

func (p *pdfPage) fieldValue(widget uint64) string {
	if p.form == 0 { // a file that has lost its list of fields still shows them
		return p.text("FPDFAnnot_GetStringValue", widget, p.key("V"))
	}
	switch p.int("FPDFAnnot_GetFormFieldType", p.form, widget) {
	case fieldCheckBox, fieldRadioButton:
		return checkBox(p.is("FPDFAnnot_IsChecked", p.form, widget))
	case fieldComboBox, fieldListBox:
		if labels := p.chosenLabels(widget); labels != "" {
			return labels
		}
	case fieldText:
		if p.int("FPDFAnnot_GetFormFieldFlags", p.form, widget)&fieldPassword != 0 {
			return ""
		}
	default:
		return ""
	}
	return p.text("FPDFAnnot_GetFormFieldValue", p.form, widget)
}

// chosenLabels gives what a list shows, which need not be the value that it stores.
func (p *pdfPage) chosenLabels(widget uint64) string {
	labels := ""
	for i := range p.int("FPDFAnnot_GetOptionCount", p.form, widget) {
		if !p.is("FPDFAnnot_IsOptionSelected", p.form, widget, uint64(i)) {
			continue
		}
		if labels != "" {
			labels += ", "
		}
		labels += p.text("FPDFAnnot_GetOptionLabel", p.form, widget, uint64(i))
	}
	return labels
}

func checkBox(checked bool) string {
	if checked {
		return "[x]"
	}
	return "[ ]"
}
