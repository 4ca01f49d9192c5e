//! A greedy command dies alone.

use crate::rig::desk::Desk;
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

#[test]
fn it_is_killed_before_it_fills_the_disk() {
    isolated(async {
        let mut desk = Desk::new().await;
        // The daemon alone sees a workspace on a small disk.
        desk.stack.device.home.install_program().await;
        desk.owner(
            r#"cd; mv longarm real; cat >longarm <<'END'
#!/bin/sh
exec unshare -cm --keep-caps sh -ec 'mount -t tmpfs -o size=400m small project
    exec setpriv --inh-caps=-all --ambient-caps=-all ./real "$@"' sh "$@"
END
            chmod +x longarm"#,
        );
        desk.restart().await;
        let bystander = desk.start("until [ -e done ]; do sleep 0.1; done").await;
        let ended = desk.run("while head -c 10M /dev/zero >>large; do sleep 0.1; done").await;
        assert!(ended["exit_code"] == 137 && ended["output"] == "", "{ended}");
        crate::rig::desk::assert_advises(&ended, "fill the disk");
        desk.output("rm large; touch done").await;
        assert_eq!(desk.stack.client.completed(&bystander).await["exit_code"], 0);
    });
}
