package document

// A rect is in points, with left <= right and top <= bottom.
type rect struct {
	left, top, right, bottom float32
}

// between returns the rectangle with two opposite corners.
func between(x0, y0, x1, y1 float32) rect {
	return rect{min(x0, x1), min(y0, y1), max(x0, x1), max(y0, y1)}
}

func (r rect) width() float32  { return r.right - r.left }
func (r rect) height() float32 { return r.bottom - r.top }
func (r rect) area() float32   { return r.width() * r.height() }
func (r rect) middle() float32 { return (r.top + r.bottom) / 2 }

// with returns the rectangle around both.
func (r rect) with(o rect) rect {
	return rect{min(r.left, o.left), min(r.top, o.top), max(r.right, o.right), max(r.bottom, o.bottom)}
}

// gap is the horizontal distance, which is negative if one is above or over the other.
func (r rect) gap(o rect) float32 { return max(o.left-r.right, r.left-o.right) }

func (r rect) touches(o rect) bool { return r.gap(o) <= 0 && r.top <= o.bottom && o.top <= r.bottom }

// isBeside reports whether the two share more than half of the smaller one's height.
func (r rect) isBeside(o rect) bool {
	return min(r.bottom, o.bottom)-max(r.top, o.top) >= min(r.height(), o.height())*0.55
}

// turned turns clockwise about the origin, by quarters.
func (r rect) turned(quarters int) rect {
	for range quarters & 3 {
		r = rect{-r.bottom, r.left, -r.top, r.right}
	}
	return r
}

func near(a, b, tolerance float32) bool { return a-b <= tolerance && b-a <= tolerance }

// A heading is the way that a line runs on the upright page.
type heading int

const (
	rightwards heading = iota
	downwards
	leftwards
	upwards
	slanted
)

// level turns a rectangle so that lines of this heading run rightwards.
func (h heading) level(r rect) rect { return r.turned(4 - int(h)) }
