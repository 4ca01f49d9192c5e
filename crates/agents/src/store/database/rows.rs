//! Rows by column name, since the two databases may be of different versions.

use std::collections::BTreeMap;

use rusqlite::{Connection, Params, Result, params_from_iter, types::Value};

pub(super) type Row = BTreeMap<String, Value>;

pub(super) fn text<'a>(row: &'a Row, column: &str) -> &'a str {
    match row.get(column) {
        Some(Value::Text(text)) => text,
        _ => "",
    }
}

pub(super) fn each(
    database: &Connection,
    sql: &str,
    params: impl Params,
    mut take: impl FnMut(Row) -> Result<()>,
) -> Result<()> {
    let mut statement = database.prepare_cached(sql)?;
    let names: Vec<_> = statement.column_names().map(str::to_owned).collect();
    let mut rows = statement.query(params)?;
    while let Some(row) = rows.next()? {
        let cells = names.iter().enumerate().map(|(at, name)| Ok((name.clone(), row.get(at)?)));
        take(cells.collect::<Result<_>>()?)?;
    }
    Ok(())
}

pub(super) fn exists(database: &Connection, sql: &str, params: impl Params) -> Result<bool> {
    database.prepare_cached(sql)?.exists(params)
}

/// A table to write in.
pub(super) struct Table<'a> {
    database: &'a Connection,
    name: &'a str,
    columns: Vec<String>,
}

impl<'a> Table<'a> {
    pub fn new(database: &'a Connection, name: &'a str) -> Result<Self> {
        let mut columns = database.prepare_cached("SELECT name FROM pragma_table_info(?1)")?;
        let columns = columns.query_map([name], |row| row.get(0))?.collect::<Result<_>>()?;
        Ok(Self { database, name, columns })
    }

    pub fn exists(&self) -> bool {
        !self.columns.is_empty()
    }

    /// A row with the same key is updated, provided that `condition` holds and something differs.
    pub fn put(&self, mut row: Row, condition: &str) -> Result<()> {
        row.retain(|column, _| self.columns.contains(column));
        let list = |prefix: &str| {
            let quoted = row.keys().map(|column| format!("{prefix}\"{}\"", column.replace('"', "\"\"")));
            quoted.collect::<Vec<_>>().join(", ")
        };
        let (old, new, places) = (list(""), list("excluded."), vec!["?"; row.len()].join(", "));
        let sql = format!(
            "INSERT OR ABORT INTO {} ({old}) VALUES ({places})
             ON CONFLICT DO UPDATE SET ({old}) = ({new}) WHERE ({old}) IS NOT ({new}) AND {condition}",
            self.name
        );
        self.database.prepare_cached(&sql)?.execute(params_from_iter(row.values())).map(drop)
    }
}

/// Does nothing unless both have the table.
pub(super) fn copy_all(from: &Connection, to: &Connection, name: &str) -> Result<()> {
    let target = Table::new(to, name)?;
    if !target.exists() || !Table::new(from, name)?.exists() {
        return Ok(());
    }
    each(from, &format!("SELECT * FROM {name}"), [], |row| target.put(row, "true"))
}
