//! Where a tool's work is done. The kind decides which traits the gateway and the daemon must implement for it.

use std::marker::PhantomData;

use serde::Serialize;

use super::Tool;

/// The device answers it at once, and nothing is stored.
pub struct Query;

/// It is stored, and then the device runs it.
pub struct Task;

/// A task that the gateway routes with code of the tool's own, as to a peer.
pub struct RoutedTask;

/// A task that no host names: Longarm makes it for another tool's call, for a page, or for a device's own news.
pub struct InnerTask;

/// The same for a query.
pub struct InnerQuery;

/// A task that another task begins on its device, for a part of its work. It is never sent.
pub struct Part;

/// A routed task, or a query where the gateway finds that the call changes nothing.
pub struct QueryOrTask;

/// The gateway answers it.
pub struct Local;

/// The gateway answers it, and may ask the device for a part, which is an `R`.
pub struct LocalAsking<R>(PhantomData<R>);

pub trait Kind: 'static {
    const REACHES_DEVICE: bool = true;
}

impl Kind for Query {}
impl Kind for Task {}
impl Kind for RoutedTask {}
impl Kind for InnerTask {}
impl Kind for InnerQuery {}
impl Kind for QueryOrTask {}
impl<R: 'static> Kind for LocalAsking<R> {}

impl Kind for Part {
    const REACHES_DEVICE: bool = false;
}

impl Kind for Local {
    const REACHES_DEVICE: bool = false;
}

/// What the device replies to a query for the tool `T`.
pub type ReplyTo<T> = <<T as Tool>::Kind as Asks<T>>::Reply;

/// The kinds that send queries.
pub trait Asks<T: Tool> {
    type Reply: Serialize + Send;
}

impl<T: Tool> Asks<T> for Query {
    type Reply = T::Output;
}

impl<T: Tool> Asks<T> for InnerQuery {
    type Reply = T::Output;
}

impl<T: Tool> Asks<T> for QueryOrTask {
    type Reply = T::Output;
}

impl<T: Tool, R: Serialize + Send> Asks<T> for LocalAsking<R> {
    type Reply = R;
}
