//! Says why this computer has no sandbox, and how to mend that.

use std::{fs, io};

const RESTRICTION: &str = "/proc/sys/kernel/apparmor_restrict_unprivileged_userns";

/// What bubblewrap says when AppArmor lets it make a user namespace, and then do nothing in it.
const SIGNS_OF_APPARMOR: [&str; 3] = ["RTM_NEWADDR", "RTM_NEWLINK", "setting up uid map"];

pub(super) fn explain(error: &io::Error) -> String {
    let said = error.to_string();
    let is_restricted = fs::read_to_string(RESTRICTION).is_ok_and(|value| value.trim() == "1");
    if is_restricted || SIGNS_OF_APPARMOR.iter().any(|sign| said.contains(sign)) {
        return format!(
            "AppArmor stops bubblewrap here ({said}); to let it work, run `sudo apt install apparmor-profiles && \
             sudo cp /usr/share/apparmor/extra-profiles/bwrap-userns-restrict /etc/apparmor.d/ && \
             sudo apparmor_parser -r /etc/apparmor.d/bwrap-userns-restrict`, and start Longarm again"
        );
    }
    format!("bubblewrap does not work here ({said}); it needs Linux 5.14 and user namespaces")
}
