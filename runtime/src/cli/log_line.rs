//! The text log's lines. They read as tracing's own do, but plain text skips `core::fmt`, which
//! took about half of a line's time.

use std::{
    error::Error,
    fmt::{self, Debug, Write},
    time::SystemTime,
};

use tracing::{
    Event, Subscriber,
    field::{Field, Visit},
};
use tracing_subscriber::{
    field::VisitOutput,
    fmt::{
        FmtContext, FormatEvent, FormattedFields,
        format::{DefaultFields, DefaultVisitor, Writer},
    },
    registry::LookupSpan,
};

pub(super) struct TextLine;

impl<S: Subscriber + for<'a> LookupSpan<'a>> FormatEvent<S, DefaultFields> for TextLine {
    fn format_event(
        &self,
        context: &FmtContext<'_, S, DefaultFields>,
        mut log: Writer<'_>,
        event: &Event<'_>,
    ) -> fmt::Result {
        let mut line = String::with_capacity(256);
        let now = SystemTime::now().max(SystemTime::UNIX_EPOCH);
        write!(line, "{}", humantime::format_rfc3339_micros(now))?;
        let level = event.metadata().level().as_str();
        line.extend([&"  "[level.len() - 4..], level, " "]);
        if let Some(spans) = context.event_scope() {
            for span in spans.from_root() {
                match span.extensions().get::<FormattedFields<DefaultFields>>() {
                    Some(fields) if !fields.is_empty() => {
                        write!(line, "{}{{{fields}}}:", span.name())
                    }
                    _ => write!(line, "{}:", span.name()),
                }?;
            }
            line.push(' ');
        }
        line.push_str(event.metadata().target());
        line.push(':');
        let mut fields = Fields {
            line: &mut line,
            result: Ok(()),
        };
        event.record(&mut fields);
        fields.result?;
        line.push('\n');
        log.write_str(&line)
    }
}

struct Fields<'a> {
    line: &'a mut String,
    result: fmt::Result,
}

impl Fields<'_> {
    /// Leaves a value to tracing, which escapes it.
    fn pass_on(&mut self, record: impl FnOnce(&mut DefaultVisitor<'_>)) {
        let mut usual = DefaultVisitor::new(Writer::new(self.line), false);
        record(&mut usual);
        self.result = self.result.and(usual.finish());
    }
}

impl Visit for Fields<'_> {
    fn record_str(&mut self, field: &Field, text: &str) {
        let is_plain = |byte| matches!(byte, b' '..=b'~') && !matches!(byte, b'"' | b'\\');
        let (name, line) = (field.name(), &mut *self.line);
        if name.starts_with("r#") || !text.bytes().all(is_plain) {
            return self.pass_on(|usual| usual.record_str(field, text));
        }
        line.push(' ');
        if name == "message" {
            return line.push_str(text);
        }
        line.push_str(name);
        line.push_str("=\"");
        line.push_str(text);
        line.push('"');
    }

    fn record_f64(&mut self, field: &Field, value: f64) {
        let Some(number) = serde_json::Number::from_f64(value) else {
            return self.record_debug(field, &value);
        };
        let written = write!(self.line, " {}={number}", field.name());
        self.result = self.result.and(written);
    }

    fn record_error(&mut self, field: &Field, error: &(dyn Error + 'static)) {
        self.pass_on(|usual| usual.record_error(field, error));
    }

    fn record_debug(&mut self, field: &Field, value: &dyn Debug) {
        self.pass_on(|usual| usual.record_debug(field, value));
    }
}
