enum kind { KIND_TEXT = 1, KIND_IMAGE, KIND_TABLE };
static const int max_depth = 7;
