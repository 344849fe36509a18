package findings

import (
	"encoding/xml"
	"io"
)

type junitCounts struct {
	Name     string `xml:"name,attr"`
	Tests    int    `xml:"tests,attr"`
	Failures int    `xml:"failures,attr"`
	Errors   int    `xml:"errors,attr"`
}

type junitSuite struct {
	junitCounts
	Cases []junitCase `xml:"testcase"`
}

type junitCase struct {
	Class   string        `xml:"classname,attr"`
	Name    string        `xml:"name,attr"`
	Failure *junitFailure `xml:"failure"`
}

type junitFailure struct {
	Type    string `xml:"type,attr"`
	Message string `xml:"message,attr"`
	Text    string `xml:",chardata"`
}

// WriteJUnit writes replays as JUnit XML: a suite for each target, and a case for each input.
func WriteJUnit(w io.Writer, replays []*Replayed) error {
	root := struct {
		XMLName xml.Name `xml:"testsuites"`
		junitCounts
		Suites []junitSuite `xml:"testsuite"`
	}{junitCounts: junitCounts{Name: "branchflip replay"}}
	for _, r := range replays {
		suite := junitSuite{junitCounts: junitCounts{Name: r.Target, Tests: len(r.Cases), Failures: r.Failures()}}
		for _, c := range r.Cases {
			test := junitCase{Class: r.Target, Name: c.Name}
			if f := r.finding(c.Finding); f != nil {
				test.Failure = &junitFailure{f.Kind, f.Title(), f.Describe(func(path string) string { return path })}
			}
			suite.Cases = append(suite.Cases, test)
		}
		root.Suites, root.Tests, root.Failures = append(root.Suites, suite), root.Tests+suite.Tests, root.Failures+suite.Failures
	}
	text, err := xml.MarshalIndent(root, "", "  ")
	if err == nil {
		_, err = io.WriteString(w, xml.Header+string(text)+"\n")
	}
	return err
}
