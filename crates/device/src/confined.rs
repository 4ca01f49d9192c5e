//! What a task does beside its work in a sandbox, for commands and agents alike.

mod set_aside;

use longarm_machine::sandbox::{Findings, Forwarding, Session};
use longarm_protocol::{Access, Code, Note, Question, Result, budget};
use tokio_util::sync::CancellationToken;

use crate::{job::Job, policy::Workspace};

/// Lets the job's sandboxes reach these ports of the computer's own loopback, once a person has approved each.
/// `wanted_by` ends the sentence "It is wanted by …".
pub async fn open_local_ports(
    job: &Job,
    workspace: &Workspace,
    ports: &[u16],
    wanted_by: impl Fn() -> String,
) -> Result<()> {
    if ports.is_empty() || job.device.sandbox.is_none() {
        return Ok(());
    }
    let (granted, mut ports) = (job.device.policy.rules().grants_for(workspace).ports, ports.to_vec());
    ports.sort_unstable();
    ports.dedup();
    for &port in ports.iter().filter(|port| workspace.access != Access::Full && !granted.contains(port)) {
        job.approve(Question::ReachLocalPort { port, wanted_by: wanted_by() }).await?;
    }
    job.local_ports.get_or_init(|| ports);
    Ok(())
}

pub async fn open_local_ports_for_agent(
    job: &Job,
    workspace: &Workspace,
    ports: &[u16],
    message: &str,
) -> Result<()> {
    let wanted_by = || format!("an agent that is told:\n\n{}", budget::brief(message, 20_000));
    open_local_ports(job, workspace, ports, wanted_by).await
}

/// They stay open until the result is closed or dropped.
pub async fn forward_local_ports(job: &Job, session: &Session) -> Result<Vec<Forwarding>> {
    let mut open = Vec::new();
    for &port in job.local_ports.get().into_iter().flatten() {
        open.push(session.forward(port).await.map_err(|error| {
            Code::Conflict.because(format!(
                "Port {port} cannot lead out of the sandbox: {error}. If a task of this workspace listens on it, leave \
                 it out of local_ports, or cancel that task."
            ))
        })?);
    }
    Ok(open)
}

pub fn close_local_ports(job: &Job, open: Vec<Forwarding>) {
    open.iter().filter_map(Forwarding::notice).for_each(|sentence| job.advise(sentence));
}

/// Does `work`, which finishes by resting or ending the session. A person is asked about what was set aside, and the
/// result says where the owner's files differ from what the work left.
pub async fn attend<T>(job: &Job, session: &Session, work: impl Future<Output = (T, Findings)>) -> T {
    let over = CancellationToken::new();
    let work = async {
        let _over = over.drop_guard_ref();
        work.await
    };
    let ((outcome, findings), left) = tokio::join!(work, set_aside::offer_until(job, session, &over));
    set_aside::report(job, session, &left, &findings.kept_inside);
    for notice in findings.notices {
        job.note(Note::new(notice.clone()));
        job.advise(notice);
    }
    outcome
}
