//! The errors in a file of peers. A message quotes the file's text only in escaped form.

use jiff::civil::Date;

use crate::render::text::quote_value;

#[derive(Debug, thiserror::Error)]
pub enum PeerFileError {
    #[error("line {line}: {error}")]
    AtLine { line: u32, error: LineError },
    #[error("it names no peer")]
    NoPeers,
}

#[derive(Debug, thiserror::Error)]
pub enum LineError {
    #[error("it is not UTF-8 text; save the file as \"CSV UTF-8\"")]
    NotUtf8,
    #[error(
        "expected a peer, or a header with a `fingerprint` column, after at most {max_count} title lines"
    )]
    TooManyTitles { max_count: usize },
    #[error("one grant accepts at most {max_count} peers; split the file")]
    TooManyRows { max_count: usize },
    #[error("it has no level; pass --level, or fill in a `level` column")]
    MissingLevel,
    #[error(
        "{0}; a line of a list has a peer and an optional level; put other text after `#`, \
         or add a header such as `fingerprint,level,label`, as `trust export` does"
    )]
    InvalidListLine(#[from] CellError),

    #[error("this header has no peer column; name it `fingerprint` or `public_key`")]
    MissingPeerColumn,
    #[error(
        "unknown column {quoted}; rename it to fingerprint, public_key, level, label, note, allow, block, \
         expires or plaintext, or pass --ignore-column {quoted}",
        quoted = quote_value(heading)
    )]
    UnknownColumn { heading: String },
    #[error(
        "column {} repeats column {}; merge them, or skip one with --ignore-column",
        quote_value(heading),
        quote_value(earlier)
    )]
    DuplicateColumn { heading: String, earlier: String },
    #[error("no header precedes it, so --ignore-column {} matches nothing", quote_value(.0))]
    IgnoredColumnInList(String),
    #[error("--ignore-column {} matches no column of this header", quote_value(.0))]
    IgnoredColumnNotFound(String),
    #[error("--ignore-column leaves no column that contains the peer")]
    PeerColumnIgnored,

    #[error("a leading `#` may start a comment or a cell; delete the row, or quote the cell")]
    AmbiguousComment,
    #[error("a cell starts with a quote and does not end with one")]
    UnclosedQuote,
    #[error("{0}")]
    Csv(#[from] csv::Error),
    #[error(
        "{} is in column {column_number}, and the header has only {column_count}; quote a cell that contains the delimiter",
        quote_value(cell)
    )]
    ExtraCell { cell: String, column_number: usize, column_count: usize },
    #[error("column {}: {error}", quote_value(heading))]
    InvalidCell { heading: String, error: CellError },
    #[error("the row has no fingerprint and no public key")]
    MissingPeer,
}

impl LineError {
    pub(super) fn at_line(self, line: u32) -> PeerFileError {
        PeerFileError::AtLine { line, error: self }
    }
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum CellError {
    #[error("{} is neither a fingerprint (32 hex digits) nor a public key (64)", quote_value(.0))]
    InvalidPeer(String),
    #[error("the row names two different peers, or a key of another fingerprint")]
    ConflictingPeers,
    #[error("{} is not a level (untrusted, verified, trusted or autonomous)", quote_value(.0))]
    InvalidLevel(String),
    #[error("{} is neither yes nor no", quote_value(.0))]
    InvalidBoolean(String),
    #[error(
        "{} is not an operation that is built in, such as task-request; to revoke the peer, give it \
         the level untrusted, and write an operation of your own in backticks",
        quote_value(.0)
    )]
    UnknownOperation(String),
    #[error("{} is not a date; write it as 2030-12-31 or 2030-12-31T18:00:00Z", quote_value(.0))]
    InvalidDate(String),
    #[error("the date {} is ambiguous; write {first} or {second}", quote_value(cell))]
    AmbiguousDate { cell: String, first: Date, second: Date },
    #[error("{} has no heading; add one, or pass --ignore-column \"\"", quote_value(.0))]
    MissingHeading(String),
    #[error("unexpected {} after the level", quote_value(.0))]
    TrailingText(String),
}
