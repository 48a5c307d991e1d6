# One run of tallyvec. Only a corpus and `output` are required. docs/reference/config.md lists every key.
# Relative paths start at this file's folder. A key that is commented out shows its default.

# preset: default          # default | quality (the best vectors) | textbook | levy2015

corpus:
  dataset: sample          # prose from the installed docstrings; for your own text, `paths: [data/]` instead
  # exclude: []            # patterns for files to leave out, such as ['*.log', drafts/]
  # format: auto           # or one of docs/reference/formats.md, such as text, jsonl, csv, xlsx, docx, pdf, tei
  # text_field: text       # the field or column with a record's text: one record is one document
  # fields: []             # the fields to keep for each document, such as [year, name, party]
  # where: {}              # read only some records: {party: [Whig, Federalist], year: {from: 1800, to: 1900}}
  # header: true           # false for a table without one; text_field is then a column's number, from 1
  # strip: []              # [html, urls] takes these out of the text
  # document: auto         # auto | line | paragraph | file: no window crosses a document's boundary
  # duplicates: keep       # drop keeps only the first of documents with the same tokens
  # encoding: auto         # UTF-8 or a byte-order mark; else name it: cp949, shift_jis, latin-1
  # on_bad_record: error   # error | skip

tokenize:
  # tokenizer: words       # words | whitespace | korean | japanese | chinese | package.module:function
  # language: null         # fr | it | ca | tr | fa applies that language's own rules
  # user_words: null       # words that korean, japanese or chinese keeps whole: a list, or a file
  # normalize: nfc         # nfkc also folds ligatures and full-width letters
  # lowercase: true        # true | false | turkish
  # punctuation: drop      # drop | keep

# phrases: null            # auto joins collocations such as new_york; or a list, or a file with a phrase a line
# slices: null             # {by: party}, {by: date, every: year} or {by: year, edges: [1790, 1900, 2022]}

vocab:
  # min_count: 5
  # stopwords: null        # a list, or a file with a word a line
  # words: null            # a list or a file fixes the vocabulary, so that an update counts only new text

count:
  # window: 5              # or [left, right]
  # weighting: harmonic    # flat | harmonic | linear

ppmi:
  # transform: ppmi        # ppmi | root
  # downsample: 1e-4       # lowers the weight of frequent words; null for none

svd:
  dims: 100                # 300 suits a corpus of many millions of tokens
  # tolerance: 0.003       # every singular value is within this share of a true one

vectors:
  # power: 0.5             # vectors = U * S**power
  # subwords: 0            # 0.5 blends in character n-grams, and gives unseen words a vector
  # subword_method: mean   # mean | ridge
  # align_to: null         # rotate onto another run: a name in this output, even this run's own, or a folder

compute:
  # workers: auto
  # memory: auto           # for example 2GB, for all of the run's processes together
  # cluster: null          # for example {kind: slurm, jobs: 8, cores: 8, memory: 32GB, walltime: "04:00:00"}

output: runs/sample
