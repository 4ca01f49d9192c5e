//! A greedy command dies alone.

use super::desk::Desk;
use crate::rig::isolated;

#[test]
fn its_temporary_files_lie_in_the_state_folder_and_it_yields_memory_and_time() {
    isolated(async {
        let desk = Desk::new().await;
        assert_eq!(
            desk.output("touch {/tmp,/var/tmp,/dev/shm}/large; cat /proc/self/oom_score_adj; nice").await,
            "1000\n10\n"
        );
        assert_eq!(desk.owner("find ~/state -name large | wc -l"), "3\n");
    });
}

#[test]
fn its_processes_are_capped_and_the_next_command_runs() {
    isolated(async {
        let desk = Desk::new().await;
        let script = "import os, threading as t\nt.stack_size(65536)\ntry:\n  for _ in range(10000): \
            t.Thread(target=t.Event().wait).start()\nexcept RuntimeError: print('capped')\nos._exit(0)";
        desk.stack.device.write("greedy.py", script);
        assert_eq!(desk.output("python greedy.py; echo next").await, "capped\nnext\n");
    });
}
