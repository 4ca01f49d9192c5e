//! What tools must remember through restarts, as JSON values in named collections.

use longarm_protocol::{Code, Error, Result};
use rusqlite::OptionalExtension;
use serde::{Serialize, de::DeserializeOwned};
use tokio::sync::oneshot;

use super::{Command, Journal, answer, store::Store};

pub struct Change {
    collection: String,
    /// `None` is every key.
    key: Option<String>,
    /// `None` deletes.
    value: Option<String>,
}

impl Change {
    pub fn put(collection: impl Into<String>, key: impl ToString, value: &impl Serialize) -> Self {
        let value = serde_json::to_string(value).expect("records are plain data");
        Self { collection: collection.into(), key: Some(key.to_string()), value: Some(value) }
    }

    pub fn delete(collection: impl Into<String>, key: impl ToString) -> Self {
        Self { collection: collection.into(), key: Some(key.to_string()), value: None }
    }

    pub fn clear(collection: impl Into<String>) -> Self {
        Self { collection: collection.into(), key: None, value: None }
    }
}

impl Journal {
    /// Makes all the changes or none, durably.
    pub async fn write(&self, changes: Vec<Change>) {
        let (writer, written) = oneshot::channel();
        self.send(Command::Write(changes, writer));
        answer(written).await;
    }

    pub async fn get<T: DeserializeOwned>(
        &self,
        collection: impl Into<String>,
        key: impl ToString,
    ) -> Result<Option<T>> {
        let parameters = [collection.into(), key.to_string()];
        let value = self.then(|store, _| {
            let mut select =
                store.prepare_cached("SELECT value FROM records WHERE collection = ?1 AND key = ?2")?;
            select.query_row(parameters, |row| row.get::<_, String>(0)).optional()
        });
        value
            .await
            .map_err(unreadable)?
            .map(|json| serde_json::from_str(&json).map_err(unreadable))
            .transpose()
    }

    /// A collection's values, in the order of their keys.
    pub async fn list<T: DeserializeOwned>(&self, collection: impl Into<String>) -> Result<Vec<T>> {
        let collection = collection.into();
        let values = self.then(|store, _| {
            let mut select =
                store.prepare_cached("SELECT value FROM records WHERE collection = ?1 ORDER BY key")?;
            select.query_map([collection], |row| row.get(0))?.collect::<rusqlite::Result<Vec<String>>>()
        });
        values
            .await
            .map_err(unreadable)?
            .iter()
            .map(|json| serde_json::from_str(json).map_err(unreadable))
            .collect()
    }
}

pub(super) fn write(store: &Store, changes: &[Change]) -> rusqlite::Result<()> {
    for Change { collection, key, value } in changes {
        match (key, value) {
            (Some(key), Some(value)) => store
                .prepare_cached("INSERT OR REPLACE INTO records VALUES (?1, ?2, ?3)")?
                .execute([collection, key, value]),
            (Some(key), None) => store
                .prepare_cached("DELETE FROM records WHERE collection = ?1 AND key = ?2")?
                .execute([collection, key]),
            (None, _) => {
                store.prepare_cached("DELETE FROM records WHERE collection = ?1")?.execute([collection])
            }
        }?;
    }
    Ok(())
}

pub(super) fn unreadable<E>(_: E) -> Error {
    Code::Unavailable
        .because("The computer cannot read a record in its journal. The user should check its disk.")
}
