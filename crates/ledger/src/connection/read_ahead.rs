//! Large reads for a busy socket, and no buffer for an idle one. The WebSocket library reads no more at once than its
//! own buffer holds, and keeps that for good.

use std::{
    io,
    pin::Pin,
    task::{Context, Poll, ready},
};

use bytes::{Buf, BytesMut};
use tokio::io::{AsyncRead, ReadBuf};
use tokio_util::io::poll_read_buf;

const AT_ONCE: usize = 128 << 10;

pub struct ReadAhead<R> {
    inner: R,
    ahead: BytesMut,
    /// The last read gave all that was asked for.
    is_busy: bool,
}

impl<R> ReadAhead<R> {
    pub fn new(inner: R) -> Self {
        Self { inner, ahead: BytesMut::new(), is_busy: false }
    }
}

impl<R: AsyncRead + Unpin> AsyncRead for ReadAhead<R> {
    fn poll_read(self: Pin<&mut Self>, context: &mut Context, wanted: &mut ReadBuf) -> Poll<io::Result<()>> {
        let Self { inner, ahead, is_busy } = self.get_mut();
        if ahead.is_empty() && *is_busy {
            ahead.reserve(AT_ONCE);
            if poll_read_buf(Pin::new(inner), context, ahead)?.is_pending() {
                (*ahead, *is_busy) = (BytesMut::new(), false);
                return Poll::Pending;
            }
        } else if ahead.is_empty() {
            ready!(Pin::new(inner).poll_read(context, wanted))?;
            *is_busy = wanted.remaining() == 0;
        }
        let length = ahead.len().min(wanted.remaining());
        wanted.put_slice(&ahead[..length]);
        ahead.advance(length);
        Poll::Ready(Ok(()))
    }
}
