package datasets

import (
	"encoding/base64"

	"branchflip/questions"
	"branchflip/rewards"
)

// Row is a question in verl's schema, which TRL reads too. It has structs and no
// maps, and the same types for every target, because Hugging Face datasets needs both.
//
// Deprecated: Read a split with [ReadQuestions].
type Row struct {
	DataSource  string      `parquet:"data_source" json:"data_source"`
	Prompt      []Message   `parquet:"prompt,list" json:"prompt"`
	Ability     string      `parquet:"ability" json:"ability"`
	RewardModel RewardModel `parquet:"reward_model" json:"reward_model"`
	ExtraInfo   ExtraInfo   `parquet:"extra_info" json:"extra_info"`
}

// Message is a chat message.
//
// Deprecated: Read a split with [ReadQuestions].
type Message struct {
	Role    string `parquet:"role" json:"role"`
	Content string `parquet:"content" json:"content"`
}

// RewardModel holds what the scorer needs.
//
// Deprecated: Read a split with [ReadQuestions].
type RewardModel struct {
	Style       string `parquet:"style" json:"style"`
	GroundTruth string `parquet:"ground_truth" json:"ground_truth"`
}

// ExtraInfo describes the question. None of it is shown to the model.
//
// Deprecated: Read a split with [ReadQuestions].
type ExtraInfo struct {
	Index        int64    `parquet:"index" json:"index"`
	Split        string   `parquet:"split" json:"split"`
	ID           string   `parquet:"id" json:"id"`
	Target       string   `parquet:"target" json:"target"`
	File         string   `parquet:"file" json:"file"`
	Function     string   `parquet:"function" json:"function"`
	Line         int64    `parquet:"line" json:"line"`
	Column       int64    `parquet:"column" json:"column"`
	Condition    string   `parquet:"condition" json:"condition"`
	Want         bool     `parquet:"want" json:"want"`
	Definitions  []string `parquet:"definitions,list" json:"definitions"`
	PromptTokens int64    `parquet:"prompt_tokens" json:"prompt_tokens"`
	HasWitness   bool     `parquet:"has_witness" json:"has_witness"`
	Witness      string   `parquet:"witness_b64" json:"witness_b64"`
}

func newRow(q *questions.Question, split string, index int) Row {
	row := Row{
		DataSource:  "branchflip/" + q.Target,
		Ability:     "branch_inversion",
		RewardModel: RewardModel{"rule", q.GroundTruth},
		ExtraInfo: ExtraInfo{
			Index: int64(index), Split: split, ID: q.ID, Target: q.Target, File: q.File, Function: q.Function,
			Line: int64(q.Line), Column: int64(q.Column), Condition: q.Condition, Want: q.Want,
			Definitions: append([]string{}, q.Definitions...), PromptTokens: int64(q.PromptTokens),
			HasWitness: q.Witness != nil, Witness: base64.StdEncoding.EncodeToString(q.Witness),
		},
	}
	for _, m := range q.Prompt {
		row.Prompt = append(row.Prompt, Message(m))
	}
	return row
}

// question undoes newRow, as far as a row tells without its ground truth being parsed.
func (row *Row) question() *questions.Question {
	info := row.ExtraInfo
	q := &questions.Question{
		Version: questions.Version, ID: info.ID, Target: info.Target, File: info.File, Function: info.Function,
		Line: int(info.Line), Column: int(info.Column), Condition: info.Condition, Want: info.Want,
		Definitions: info.Definitions, PromptTokens: int(info.PromptTokens), GroundTruth: row.RewardModel.GroundTruth,
	}
	if witness, err := base64.StdEncoding.DecodeString(info.Witness); err == nil && info.HasWitness {
		q.Witness = witness
	}
	for _, m := range row.Prompt {
		q.Prompt = append(q.Prompt, questions.Message(m))
	}
	return q
}

// conversation is a question answered by its witness, as the supervised trainers of verl and TRL read it.
type conversation struct {
	DataSource string    `parquet:"data_source" json:"data_source"`
	ID         string    `parquet:"id" json:"id"`
	Messages   []Message `parquet:"messages,list" json:"messages"`
}

func newConversation(q *questions.Question, index int) conversation {
	row := newRow(q, "", index)
	return conversation{row.DataSource, q.ID, append(row.Prompt, Message{"assistant", rewards.Format(q.Witness)})}
}
