package questions

import "slices"

// addition is a lead that a prompt has room for.
type addition struct {
	lead
	statements []*statement // the lead's own, and those around it that were not yet shown
	tokens     int
}

// addOrigins spends what is left of the budget on the weightiest leads.
func (l *layout) addOrigins(first []link) error {
	const headings, mostMisses = 40, 8
	room, misses := l.budget-l.q.PromptTokens-headings, 0
	callers := map[*function]place{}
	for i, fr := range l.frames[1:] {
		if caller := l.frames[i]; fr.source != nil && caller.source != nil {
			callers[fr.source] = place{caller.source, caller.source.callOf(fr.source, caller.focus)}
		}
	}
	var added []addition
	shown := l.newShownSet()
	for next := range l.origins.search(first, callers) {
		if a := shown.missing(next); a.tokens > room {
			if misses++; misses > mostMisses || room < headings/2 {
				break
			}
		} else if a.tokens > 0 {
			added, room = append(added, a), room-a.tokens
			shown.add(a)
		}
	}
	// The sum of the parts is only an estimate.
	for {
		excess, err := l.fillWith(added)
		if err != nil || excess <= 0 {
			return err
		}
		for ; excess > 0 && len(added) > 0; added = added[:len(added)-1] {
			excess -= added[len(added)-1].tokens * 2 / 3
		}
	}
}

// callOf returns the offset of a function's name in the statement at an offset, or else that offset.
func (f *function) callOf(callee *function, at int) int {
	name := shortName(callee.Function)
	for _, a := range f.ownAccesses(f.statementAt(at)) {
		if a.name == name {
			return a.at
		}
	}
	return at
}

// frameOf returns the innermost frame of a function, or -1.
func (l *layout) frameOf(f *function) int {
	for i, fr := range slices.Backward(l.frames) {
		if fr.source == f {
			return i
		}
	}
	return -1
}

// shownSet is what a prompt shows so far.
type shownSet struct {
	*layout
	functions  map[*function]bool
	statements map[*statement]bool
	texts      map[string]bool
}

func (l *layout) newShownSet() shownSet {
	return shownSet{l, map[*function]bool{}, map[*statement]bool{}, set(l.definitions)}
}

// missing returns what has to be added to show a lead.
func (s shownSet) missing(l lead) addition {
	const markTokens, longestStatement = 7, 400
	a := addition{lead: l}
	if l.kind == textLead && !s.texts[l.text] {
		a.tokens = estimateTokens(l.text) + 1
	}
	if l.kind != statementLead || l.st.silent || l.st.tokens > longestStatement {
		return a
	}
	frame, kept := s.frameOf(l.f), map[*statement]bool(nil)
	if frame >= 0 && s.shown[frame].slicer != nil {
		kept = s.shown[frame].slicer.kept
	} else if frame >= 0 && s.frames[frame].onlyPassesOn() {
		return a
	}
	need := func(st *statement) {
		for ; st != nil && !kept[st] && !s.statements[st] && !slices.Contains(a.statements, st); st = st.parent {
			a.statements = append(a.statements, st)
		}
	}
	if need(l.st); kept == nil && !s.functions[l.f] {
		a.tokens = estimateTokens(l.f.fileComment()) + estimateTokens(l.f.signature()) + markTokens
		if frame >= 0 {
			need(l.f.statementAt(s.frames[frame].focus))
		}
	}
	for i := 0; i < len(a.statements); i++ {
		st := a.statements[i]
		if st.kind != caseLabel || l.f.followsLabel(st) {
			need(st.label) // and those right above it
		}
		a.tokens += st.tokens + 2
		if st.kind == controlStatement {
			a.tokens += markTokens * len(st.inner)
		}
	}
	if len(a.statements) > 0 && (l.st.parent == nil || l.st.parent.kind != controlStatement) {
		a.tokens += markTokens
	}
	return a
}

func (s shownSet) add(a addition) {
	if s.texts[a.text] = true; a.kind == statementLead {
		s.functions[a.f] = true
	}
	for _, st := range a.statements {
		s.statements[st] = true
	}
}

// fillWith renders the prompt with some additions. Those to a function on the stack are shown there.
func (l *layout) fillWith(added []addition) (excess int, err error) {
	var functions []*function
	statements, definitions := map[*statement]bool{}, slices.Clone(l.definitions)
	for _, a := range added {
		if a.kind == textLead {
			definitions = append(definitions, a.text)
		} else if !slices.Contains(functions, a.f) {
			functions = append(functions, a.f)
		}
		for _, st := range a.statements {
			statements[st] = true
		}
	}
	var others []string
	shown := slices.Clone(l.shown)
	for _, f := range functions {
		s, frame := *newSlicer(f, l.counters, -1), l.frameOf(f)
		if frame < 0 {
			s.added = statements
			others = append(others, s.render(""))
			continue
		} else if shown[frame].slicer == nil {
			shown[frame] = l.slice(frame, pathOnly)
		}
		s = *shown[frame].slicer
		s.added = statements
		shown[frame].text = s.render(l.markerOf(frame))
	}
	return l.fill(shown, others, definitions)
}
