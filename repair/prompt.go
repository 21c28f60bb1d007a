package repair

type prompt struct{}
