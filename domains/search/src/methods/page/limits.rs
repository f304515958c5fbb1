//! Finds how much of a page is cheap to convert, and the encoding that it declares.
//!
//! A few hundred kilobytes of HTML can cost minutes or gigabytes: the parser's time grows with
//! the square of the nesting, it reopens unclosed formatting tags in every paragraph, and Markdown
//! pads each table row to the widest and repeats a quote's mark on each line. htmd's own depth
//! limit applies only after parsing, so this is a dry run of the same parser that builds nothing.

use std::{borrow::Cow, cell::Cell, rc::Rc, time::Duration};

use encoding_rs::Encoding;
use html5ever::{
    Attribute, ParseOpts, QualName, TokenizerResult, ns, parse_document,
    tendril::StrTendril,
    tree_builder::{ElementFlags, NodeOrText, QuirksMode, TreeSink},
};
use toolrack::platform::Instant;

pub const MAX_OPEN_ELEMENTS: usize = 256;
/// Elements and attributes. Each can take 500 bytes to convert, and a Worker has 128 MB.
const MAX_NODES: usize = match cfg!(target_family = "wasm") {
    true => 75_000,
    false => 300_000,
};
/// Table cells once padded, and marks at the starts of lines.
const MAX_PADDING: usize = 2_000_000;
/// For costs that no count shows, such as one tag with a hundred thousand attributes.
const MAX_TIME: Duration = Duration::from_secs(5);
const STEP_BYTES: usize = 256;

/// What the dry run found.
pub struct Survey {
    /// The length of the longest start that stays within the limits. For real pages, that is all.
    pub affordable: usize,
    /// What the first `<meta>` with a known charset declares.
    pub encoding: Option<&'static Encoding>,
}

pub fn survey(html: &str) -> Survey {
    let started = Instant::now();
    let parser = parse_document(Meter::new(), ParseOpts::default());
    let meter = &parser.tokenizer.sink.sink;
    let (mut end, mut encoding) = (0, None);
    while end < html.len() && started.elapsed() < MAX_TIME {
        let next = html.ceil_char_boundary(end + STEP_BYTES);
        parser.input_buffer.push_back(html[end..next].into());
        loop {
            match parser.tokenizer.feed(&parser.input_buffer) {
                TokenizerResult::Done => break,
                // The parser also reports a `<link charset>`, which is about another file.
                TokenizerResult::EncodingIndicator(label) if meter.is_at_meta.get() => {
                    encoding = encoding.or(Encoding::for_label(label.as_bytes()));
                }
                _ => {}
            }
        }
        if meter.is_over() {
            break;
        }
        end = next;
    }
    Survey {
        affordable: end,
        // A tag that could be read as ASCII is not in UTF-16, whatever it says.
        encoding: encoding.map(Encoding::output_encoding),
    }
}

struct Meter {
    document: Rc<Node>,
    /// Each node holds a clone, and only the parser holds nodes: the count is what it has open.
    open: Rc<()>,
    nodes: Cell<usize>,
    rows: Cell<usize>,
    widest_row: Cell<usize>,
    marks: Cell<usize>,
    is_at_meta: Cell<bool>,
}

struct Node {
    name: QualName,
    children: Cell<usize>,
    /// The quotes and list items around it, itself included.
    indent: Cell<usize>,
    _open: Rc<()>,
}

impl Node {
    fn new(name: QualName, open: &Rc<()>) -> Rc<Self> {
        Rc::new(Self {
            name,
            children: Cell::new(0),
            indent: Cell::new(0),
            _open: open.clone(),
        })
    }

    fn unnamed(open: &Rc<()>) -> Rc<Self> {
        Self::new(QualName::new(None, ns!(), "".into()), open)
    }
}

impl Meter {
    fn new() -> Self {
        let open = Rc::new(());
        Self {
            document: Node::unnamed(&open),
            open,
            nodes: Cell::new(0),
            rows: Cell::new(0),
            widest_row: Cell::new(0),
            marks: Cell::new(0),
            is_at_meta: Cell::new(false),
        }
    }

    fn is_over(&self) -> bool {
        Rc::strong_count(&self.open) > MAX_OPEN_ELEMENTS
            || self.nodes.get() > MAX_NODES
            || self.rows.get().saturating_mul(self.widest_row.get()) > MAX_PADDING
            || self.marks.get() > MAX_PADDING
    }
}

impl TreeSink for Meter {
    type Handle = Rc<Node>;
    type Output = ();
    type ElemName<'a> = &'a QualName;

    fn create_element(
        &self,
        name: QualName,
        attributes: Vec<Attribute>,
        _: ElementFlags,
    ) -> Rc<Node> {
        // A reopened link repeats its address, so long values count for more.
        let size: usize = attributes
            .iter()
            .map(|attribute| 1 + attribute.value.len() / 64)
            .sum();
        self.nodes.update(|nodes| nodes + 1 + size);
        self.rows
            .update(|rows| rows + usize::from(&*name.local == "tr"));
        self.is_at_meta.set(&*name.local == "meta");
        Node::new(name, &self.open)
    }

    fn append(&self, parent: &Rc<Node>, child: NodeOrText<Rc<Node>>) {
        let lines = match child {
            NodeOrText::AppendText(text) => text.matches('\n').count(),
            NodeOrText::AppendNode(node) => {
                let indents = matches!(&*node.name.local, "blockquote" | "li");
                node.indent.set(parent.indent.get() + usize::from(indents));
                parent.children.update(|children| children + 1);
                if &*parent.name.local == "tr" {
                    self.widest_row
                        .update(|widest| widest.max(parent.children.get()));
                }
                1
            }
        };
        self.marks
            .update(|marks| marks + lines * parent.indent.get());
    }

    fn append_based_on_parent_node(
        &self,
        sibling: &Rc<Node>,
        _: &Rc<Node>,
        child: NodeOrText<Rc<Node>>,
    ) {
        self.append(sibling, child);
    }

    fn append_before_sibling(&self, sibling: &Rc<Node>, child: NodeOrText<Rc<Node>>) {
        self.append(sibling, child);
    }

    fn add_attrs_if_missing(&self, target: &Rc<Node>, attributes: Vec<Attribute>) {
        // Each repeated `<body>` tag is checked against all the attributes so far.
        target
            .children
            .update(|children| children + attributes.len());
        self.nodes.update(|nodes| nodes + target.children.get());
    }

    fn get_document(&self) -> Rc<Node> {
        self.document.clone()
    }

    fn elem_name<'a>(&'a self, target: &'a Rc<Node>) -> &'a QualName {
        &target.name
    }

    fn create_comment(&self, _: StrTendril) -> Rc<Node> {
        Node::unnamed(&self.open)
    }

    fn create_pi(&self, _: StrTendril, _: StrTendril) -> Rc<Node> {
        Node::unnamed(&self.open)
    }

    fn get_template_contents(&self, template: &Rc<Node>) -> Rc<Node> {
        template.clone()
    }

    fn same_node(&self, a: &Rc<Node>, b: &Rc<Node>) -> bool {
        Rc::ptr_eq(a, b)
    }

    fn finish(self) {}
    fn parse_error(&self, _: Cow<'static, str>) {}
    fn append_doctype_to_document(&self, _: StrTendril, _: StrTendril, _: StrTendril) {}
    fn set_quirks_mode(&self, _: QuirksMode) {}
    fn remove_from_parent(&self, _: &Rc<Node>) {}
    fn reparent_children(&self, _: &Rc<Node>, _: &Rc<Node>) {}
}
