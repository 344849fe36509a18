package fuzzbench

import "testing"

func FuzzParseStats(f *testing.F) {
	f.Add([]byte("\uFEFF{\"asked_cnt\":9,\"answered_cnt\":3,\r\n\"dup_asked_cnt\":4,\"reanswered_cnt\":2}"))
	f.Add([]byte(`{"asked_cnt":1,"answered_cnt":3,"dup_asked_cnt":4,"reanswered_cnt":2}`))
	f.Add([]byte(`{"asked_cnt":null}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		if c, err := parseStats(data); err == nil && (c.Questions() < 0 || c.Reanswered < 0 || c.Answered < c.Reanswered || c.Asked > maxCount) {
			t.Errorf("accepted %+v", c)
		}
	})
}
