package console

const pageSize = 100

// paging is the place of a page in a long list. First and Last count from 1, and the links are empty at the ends.
type paging struct {
	First, Last, Total int
	Previous, Next     string
}

// newPaging returns that of the page which holds the item at a place, or of the last one.
func newPaging(place, total int, linkTo func(place int) string) paging {
	first := min(place, max(total-1, 0)) / pageSize * pageSize
	p := paging{First: first + 1, Last: min(first+pageSize, total), Total: total}
	if first > 0 {
		p.Previous = linkTo(first - pageSize)
	}
	if p.Last < total {
		p.Next = linkTo(p.Last)
	}
	return p
}
