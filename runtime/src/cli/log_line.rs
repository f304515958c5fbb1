//! The text log's lines. They read as tracing's own do, but plain text skips `core::fmt`, which
//! took about half of a line's time.

use std::{
    cell::Cell,
    error::Error,
    fmt::{self, Debug, Write},
    time::{Duration, SystemTime},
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

/// `2026-07-28T09:30:00.`
const DATE_AND_SECOND: usize = 20;
const LONGEST_KEPT: usize = 4096;

/// The bytes that need no escape.
static IS_PLAIN: [bool; 256] = {
    let (mut is_plain, mut byte) = ([false; 256], b' ');
    while byte <= b'~' {
        is_plain[byte as usize] = !matches!(byte, b'"' | b'\\');
        byte += 1;
    }
    is_plain
};

thread_local! {
    /// The last line and its second. The next line takes its memory, and usually its date.
    static LAST: Cell<(String, u64)> = const { Cell::new((String::new(), 0)) };
}

pub(super) struct TextLine;

impl<S: Subscriber + for<'a> LookupSpan<'a>> FormatEvent<S, DefaultFields> for TextLine {
    fn format_event(
        &self,
        context: &FmtContext<'_, S, DefaultFields>,
        mut log: Writer<'_>,
        event: &Event<'_>,
    ) -> fmt::Result {
        let (mut line, last_second) = LAST.try_with(Cell::take).unwrap_or_default();
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        if now.as_secs() != last_second || line.is_empty() {
            let second = SystemTime::UNIX_EPOCH + Duration::from_secs(now.as_secs());
            line = humantime::format_rfc3339_micros(second).to_string();
        }
        line.truncate(DATE_AND_SECOND);
        push_fraction(&mut line, now.subsec_micros(), 1_000_000);
        line.push('Z');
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
        log.write_str(&line)?;
        if line.len() <= LONGEST_KEPT {
            let _ = LAST.try_with(|last| last.set((line, now.as_secs())));
        }
        Ok(())
    }
}

/// `number`, padded with zeros to as many digits as `scale` has zeros.
fn push_fraction(line: &mut String, number: u32, scale: u32) {
    line.push_str(&itoa::Buffer::new().format(scale + number)[1..]);
}

struct Fields<'a> {
    line: &'a mut String,
    result: fmt::Result,
}

impl Fields<'_> {
    /// Leaves a value to tracing, which escapes it.
    #[cold]
    fn pass_on(&mut self, record: impl FnOnce(&mut DefaultVisitor<'_>)) {
        let mut usual = DefaultVisitor::new(Writer::new(self.line), false);
        record(&mut usual);
        self.result = self.result.and(usual.finish());
    }
}

impl Visit for Fields<'_> {
    fn record_str(&mut self, field: &Field, text: &str) {
        let (name, line) = (field.name(), &mut *self.line);
        if name.starts_with("r#") || !text.bytes().all(|byte| IS_PLAIN[usize::from(byte)]) {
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
        // The time of a quick call. Any other is small beside its call.
        let thousandths = (value * 1000.0 + 0.5) as u32;
        if thousandths >= 1000 || (f64::from(thousandths) / 1000.0).to_bits() != value.to_bits() {
            return self.record_debug(field, &value);
        }
        self.line.extend([" ", field.name(), "=0."]);
        push_fraction(self.line, thousandths, 1000);
        let least = self.line.len() - 2;
        self.line
            .truncate(self.line.trim_end_matches('0').len().max(least));
    }

    fn record_error(&mut self, field: &Field, error: &(dyn Error + 'static)) {
        self.pass_on(|usual| usual.record_error(field, error));
    }

    fn record_debug(&mut self, field: &Field, value: &dyn Debug) {
        self.pass_on(|usual| usual.record_debug(field, value));
    }
}
