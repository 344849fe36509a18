package questions

import (
	"cmp"
	"container/heap"
	"iter"
	"slices"
)

// slightest is the weight below which a lead is not worth its tokens.
const slightest = 0.03

// node is a lead in the graph that the questions of one seed share.
type node struct {
	links    []*link // the greatest share first
	expanded bool
	search   int // the last that got here
}

func bestFirst(links []link) []*link {
	sorted := make([]*link, len(links))
	for i := range links {
		sorted[i] = &links[i]
	}
	slices.SortStableFunc(sorted, func(x, y *link) int { return cmp.Compare(y.share, x.share) })
	return sorted
}

// search yields the leads that links reach, each once, the weightiest first.
// callers has the call by which each function on the stack was entered.
func (o *origins) search(first []link, callers map[*function]place) iter.Seq[lead] {
	return func(yield func(lead) bool) {
		o.searches++
		queue := &forkQueue{}
		offer := func(links []*link, weight float64) {
			if len(links) > 0 && weight*links[0].share >= slightest {
				heap.Push(queue, &fork{links, weight, weight * links[0].share})
			}
		}
		for offer(bestFirst(first), 1); queue.Len() > 0; {
			best := heap.Pop(queue).(*fork)
			offer(best.links[1:], best.weight)
			l := best.links[0].lead
			n := o.nodes[l]
			if n == nil {
				n = &node{}
				o.nodes[l] = n
			} else if n.search == o.searches {
				continue
			}
			n.search = o.searches
			switch call, onStack := callers[l.f]; {
			case !yield(l):
				return
			case onStack && l.kind == argumentLead:
				offer([]*link{{argumentAt(call, l.f, l.lo), 0.95}}, best.next)
			case onStack && l.kind == callersLead:
			default:
				if !n.expanded {
					n.links, n.expanded = bestFirst(o.from(l)), true
				}
				offer(n.links, best.next)
			}
		}
	}
}

// fork has the links of a lead that have not been followed yet.
type fork struct {
	links        []*link
	weight, next float64 // of the lead, and of where its first link goes
}

// forkQueue is a heap with the weightiest next lead on top.
type forkQueue []*fork

func (q forkQueue) Len() int           { return len(q) }
func (q forkQueue) Less(i, j int) bool { return q[i].next > q[j].next }
func (q forkQueue) Swap(i, j int)      { q[i], q[j] = q[j], q[i] }
func (q *forkQueue) Push(x any)        { *q = append(*q, x.(*fork)) }

func (q *forkQueue) Pop() any {
	last := (*q)[len(*q)-1]
	*q = (*q)[:len(*q)-1]
	return last
}
