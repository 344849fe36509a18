package questions

import (
	"container/heap"
	"iter"
)

// slightest is the weight below which a lead is not worth its tokens.
const slightest = 0.03

// node is a lead in the graph that the questions of one seed share.
type node struct {
	lead
	edges    []edge
	expanded bool

	search int // the last that got here
	weight float64
}

type edge struct {
	to    *node
	share float64
}

func (o *origins) edges(links []link) []edge {
	edges := make([]edge, 0, len(links))
	for _, l := range links {
		if l.share < slightest {
			continue
		}
		n := o.nodes[l.lead]
		if n == nil {
			n = &node{lead: l.lead}
			o.nodes[l.lead] = n
		}
		edges = append(edges, edge{n, l.share})
	}
	return edges
}

// search yields the leads that links reach, each once, the weightiest first.
// callers has the call by which each function on the stack was entered.
func (o *origins) search(first []link, callers map[*function]place) iter.Seq[lead] {
	return func(yield func(lead) bool) {
		o.searches++
		queue := &nodeQueue{}
		follow := func(edges []edge, weight float64) {
			for _, e := range edges {
				if w := weight * e.share; w >= slightest && (e.to.search != o.searches || w > e.to.weight) {
					e.to.search, e.to.weight = o.searches, w
					heap.Push(queue, edge{e.to, w})
				}
			}
		}
		for follow(o.edges(first), 1); queue.Len() > 0; {
			next := heap.Pop(queue).(edge)
			n := next.to
			switch call, onStack := callers[n.f]; {
			case next.share < n.weight: // a better way to it was found since
			case !yield(n.lead):
				return
			case onStack && n.kind == argumentLead:
				follow(o.edges([]link{{argumentAt(call, n.f, n.lo), 0.95}}), n.weight)
			case onStack && n.kind == callersLead:
			default:
				if !n.expanded {
					n.edges, n.expanded = o.edges(o.from(n.lead)), true
				}
				follow(n.edges, n.weight)
			}
		}
	}
}

// nodeQueue is a heap of nodes, each with its whole weight for a share, and the weightiest on top.
type nodeQueue []edge

func (q nodeQueue) Len() int           { return len(q) }
func (q nodeQueue) Less(i, j int) bool { return q[i].share > q[j].share }
func (q nodeQueue) Swap(i, j int)      { q[i], q[j] = q[j], q[i] }
func (q *nodeQueue) Push(x any)        { *q = append(*q, x.(edge)) }

func (q *nodeQueue) Pop() any {
	last := (*q)[len(*q)-1]
	*q = (*q)[:len(*q)-1]
	return last
}
