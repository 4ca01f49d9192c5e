//! The audit log: a chart, filters, and an export.

use askama::Template;
use axum::{
    body::Body,
    extract::{Query, State},
};
use chrono::{DateTime, DurationRound, NaiveDate, SecondsFormat, TimeDelta, Utc};
use chrono_tz::Tz;
use futures_util::{StreamExt, stream};
use longarm_calls::{
    audit::search::{self, Count, Filter, Found},
    catalogue,
};
use longarm_identity::grants;
use longarm_protocol::{AccountId, Code, Error, Result, Scopes};
use longarm_store::first_id_at;
use serde::Deserialize;
use uuid::Uuid;

use super::{Frame, downloads::attachment, words};
use crate::{
    state::Gateway,
    web::{PageResult, SignedIn, Visitor},
};

const ROWS_A_PAGE: i64 = 50;
const ROWS_A_PIECE: i64 = 2_000;

/// The filter form. An empty field selects everything.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Fields {
    tool: String,
    app: String,
    device: String,
    outcome: String,
    until: String,
    before: String,
    chart: String,
}

fn parsed<T: std::str::FromStr>(name: &str, text: &str) -> Result<Option<T>> {
    let wrong = |_| {
        Code::InvalidArgument
            .because(format!("The filter {name} is not one that the form offers. Choose again."))
    };
    Some(text).filter(|text| !text.is_empty()).map(str::parse).transpose().map_err(wrong)
}

/// In some zones a day can lack its midnight.
fn start_of(day: NaiveDate, zone: Tz) -> Option<DateTime<Utc>> {
    (0..3)
        .find_map(|hour| day.and_hms_opt(hour, 0, 0)?.and_local_timezone(zone).earliest())
        .map(|start| start.to_utc())
}

impl Fields {
    /// The end of the last day that is wanted.
    fn end(&self, zone: Tz) -> Result<Option<DateTime<Utc>>> {
        Ok(parsed::<NaiveDate>("until", &self.until)?.and_then(|day| start_of(day.succ_opt()?, zone)))
    }

    /// Where the chart's hours or days begin and end.
    fn edges(&self, zone: Tz) -> Result<Vec<DateTime<Utc>>> {
        let last = self.end(zone)?.map_or(Utc::now(), |end| Utc::now().min(end - TimeDelta::seconds(1)));
        let (day, hour) = (
            last.with_timezone(&zone).date_naive(),
            last.duration_trunc(TimeDelta::hours(1)).unwrap_or(last),
        );
        Ok(match self.chart.as_str() {
            "days" => (-29..=1)
                .filter_map(|days| start_of(day.checked_add_signed(TimeDelta::days(days))?, zone))
                .collect(),
            _ => (-23..=1).filter_map(|hours| hour.checked_add_signed(TimeDelta::hours(hours))).collect(),
        })
    }

    fn filter(&self, account: AccountId, zone: Tz) -> Result<Filter> {
        Ok(Filter {
            account,
            // PostgreSQL's text cannot hold NUL.
            tool: parsed("tool", &self.tool.replace('\0', "?"))?,
            grant: parsed("app", &self.app)?,
            device: parsed("device", &self.device)?,
            failures_only: self.outcome == "failed",
            before: parsed("before", &self.before)?
                .or(self.end(zone)?.map(first_id_at))
                .unwrap_or(Uuid::max()),
        })
    }

    /// The filters as a query string, for links that keep them.
    fn query(&self) -> String {
        let Self { tool, app, device, outcome, until, .. } = self;
        let pairs =
            [("tool", tool), ("app", app), ("device", device), ("outcome", outcome), ("until", until)];
        url::form_urlencoded::Serializer::new(String::new())
            .extend_pairs(pairs.iter().filter(|pair| !pair.1.is_empty()))
            .finish()
    }
}

#[derive(Template)]
#[template(path = "console/activity.html")]
struct Activity {
    frame: Frame,
    fields: Fields,
    zone: Tz,
    // What the filters offer, as values and labels. Revoked apps and removed devices are among them.
    tools: Vec<(String, String)>,
    apps: Vec<(String, String)>,
    devices: Vec<(String, String)>,
    by_day: bool,
    counts: Vec<Count>,
    records: Vec<Found>,
    older: Option<Uuid>,
}

impl Activity {
    fn totals(&self) -> (i64, i64) {
        self.counts
            .iter()
            .fold((0, 0), |(calls, failures), count| (calls + count.calls, failures + count.failures))
    }

    /// A bar's height out of 100. Any call at all can be seen.
    fn height(&self, calls: &i64) -> i64 {
        let most = self.counts.iter().map(|count| count.calls).max().unwrap_or_default().max(1);
        (calls * 100 / most).max(3 * calls.signum())
    }

    /// How far back a search went that stopped before its page was full.
    fn searched_to(&self) -> Option<DateTime<Utc>> {
        let edge = self.older.filter(|_| (self.records.len() as i64) < ROWS_A_PAGE)?;
        DateTime::from_timestamp(edge.get_timestamp()?.to_unix().0 as i64, 0)
    }

    fn local(&self, time: &DateTime<Utc>) -> String {
        time.with_timezone(&self.zone).format("%b %-d, %H:%M %Z").to_string()
    }

    fn took(&self, record: &Found) -> String {
        words::duration(TimeDelta::microseconds(record.micros))
    }
}

pub async fn show(
    State(gateway): State<Gateway>,
    person: SignedIn,
    visitor: Visitor,
    Query(fields): Query<Fields>,
) -> PageResult {
    let (db, account) = (&gateway.db, person.account_id);
    let (zone, filter) = (visitor.zone(), current_filter(&gateway, &person, &visitor, &fields).await?);
    let (records, older) = search::page(db, &filter, ROWS_A_PAGE).await?;
    let (by_day, counts) = (fields.chart == "days", search::counts(db, &filter, &fields.edges(zone)?).await?);
    let labelled = |name, mark, is_gone| if is_gone { format!("{name} ({mark})") } else { name };
    let apps = grants::ever_made(db, account).await?.into_iter();
    let apps =
        apps.map(|(id, name, is_revoked)| (id.to_string(), labelled(name, "revoked", is_revoked))).collect();
    let devices = gateway.ledger.devices.names(account).await?.into_iter().rev();
    let devices =
        devices.map(|it| (it.id.to_string(), labelled(it.name, "removed", it.is_removed))).collect();
    let mut tools: Vec<_> =
        catalogue().allowed_by(Scopes::all()).map(|entry| (entry.name.into(), entry.name.into())).collect();
    tools.sort_unstable();
    Frame::new(&person, "/activity").around(|frame| Activity {
        frame,
        fields,
        zone,
        tools,
        apps,
        devices,
        by_day,
        counts,
        records,
        older,
    })
}

/// Brings the records up to date too.
async fn current_filter(
    gateway: &Gateway,
    person: &SignedIn,
    visitor: &Visitor,
    fields: &Fields,
) -> Result<Filter> {
    gateway.calls.audit().flush().await;
    gateway.calls.audit().settle().await?;
    fields.filter(person.account_id, visitor.zone())
}

/// Every record that matches, read and sent a piece at a time.
pub async fn export(
    State(gateway): State<Gateway>,
    person: SignedIn,
    visitor: Visitor,
    Query(fields): Query<Fields>,
) -> PageResult {
    let pieces = stream::try_unfold(
        Some(current_filter(&gateway, &person, &visitor, &fields).await?),
        move |filter| {
            let db = gateway.db.clone();
            async move {
                let Some(filter) = filter else { return Ok::<_, Error>(None) };
                let (records, older) = search::page(&db, &filter, ROWS_A_PIECE).await?;
                Ok(Some((rows(&records), older.map(|before| Filter { before, ..filter }))))
            }
        },
    );
    // Without the byte order mark, Excel reads names in a legacy code page.
    let heading = "\u{FEFF}time,tool,app,device,task_id,task_status,error,milliseconds\n";
    Ok(attachment(
        "text/csv",
        "longarm-activity.csv",
        Body::from_stream(stream::iter([Ok(heading.into())]).chain(pieces)),
    ))
}

fn rows(records: &[Found]) -> Vec<u8> {
    // Always quoted, so that a spreadsheet that splits at semicolons finds no new cell inside a name.
    let mut rows = csv::WriterBuilder::new().quote_style(csv::QuoteStyle::NonNumeric).from_writer(Vec::new());
    for record in records {
        let time = record.at.to_rfc3339_opts(SecondsFormat::Millis, true);
        let (app, device) =
            (inert(record.app.as_deref().unwrap_or("Console")), record.device.as_deref().map(inert));
        let row = (
            time,
            &record.tool,
            app,
            device,
            record.task_id,
            record.task_status,
            &record.error_code,
            record.micros / 1000,
        );
        rows.serialize(row).expect("flat values are written to memory");
    }
    rows.into_inner().expect("it writes to memory")
}

/// Apps and devices name themselves, and a spreadsheet would run a name that looks like a formula.
fn inert(name: &str) -> String {
    let starts_formula = |cell: &str| {
        cell.trim_start_matches([' ', '"']).starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠'])
    };
    let cells = name
        .split_inclusive(';')
        .map(|cell| if starts_formula(cell) { format!("'{cell}") } else { cell.into() });
    cells.collect()
}
