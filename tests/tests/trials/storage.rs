//! Full disks and corrupt files.

use std::{
    fs::{self, File},
    io::{self, ErrorKind},
    os::unix::fs::FileExt,
    path::{Path, PathBuf},
    process::Command,
};

use doorkeep_tests::{Cli, ServiceId, Stack, TestMessage, wait_until};

use crate::support::{send_and_wait_for_ack, wait_for_inbox_count};

const PAGE_SIZE: u64 = 4096;

/// A 16 MiB tmpfs mounted over a directory, with a copy of the directory's files.
struct SmallDisk(PathBuf);

impl SmallDisk {
    fn mount_over(directory: PathBuf) -> Self {
        let script = r#"cd "$1" && mount -t tmpfs -o size=16m,mode=700 disk "$1" && cp -a . "$1""#;
        let mounted = Command::new("sh").args(["-c", script, "sh"]).arg(&directory).status().unwrap();
        assert!(mounted.success(), "this needs the mount namespace that `make test-trials` gives it");
        Self(directory)
    }

    fn fill_up(&self) {
        let filled = io::copy(&mut io::repeat(0), &mut File::create(self.0.join("filler")).unwrap());
        assert_eq!(filled.unwrap_err().kind(), ErrorKind::StorageFull);
    }

    fn free_space(&self) {
        fs::remove_file(self.0.join("filler")).unwrap();
    }
}

impl Drop for SmallDisk {
    fn drop(&mut self) {
        Command::new("umount").arg("--lazy").arg(&self.0).status().ok();
    }
}

/// Sends two messages while the disk of `service` is full: one on a thread with a session, one on a new
/// thread.
fn run_with_full_disk(service: ServiceId, expected_ack_count: usize, check_while_full: impl Fn(&Stack)) {
    let mut stack = Stack::new("");
    let disk = SmallDisk::mount_over(stack.home_directory().join(service.key));
    stack.start_separately();
    let alice = stack.create_granted_peer("trusted");
    send_and_wait_for_ack(&stack, &alice, &TestMessage::new("before"));
    wait_for_inbox_count(&stack, "waiting", 0);

    disk.fill_up();
    for thread in ["t", "new"] {
        stack.relay().send_envelope(alice.encode_plaintext(&TestMessage::new("during").with_thread(thread)));
    }
    check_while_full(&stack);
    assert_eq!(stack.relay().get_messages_for(&alice).len(), 1 + expected_ack_count);
    assert_eq!(stack.run_json_list(&["inbox"]).len(), 1 + expected_ack_count);
    assert!(
        stack
            .run_expecting_failure(&["backup", stack.get_path("backup.tar").to_str().unwrap()])
            .contains("full")
    );

    disk.free_space();
    stack.relay().wait_for_messages(&alice, 3);
    wait_for_inbox_count(&stack, "waiting", 0);
    wait_until("both prompts", || stack.agent_log.find_prompts("during").len() == 2);
    wait_until("ingress to be ready", || stack.run_command(&["health", "ingress"]).status.success());
    stack.run_tmux(&["kill-server"]);
}

#[test]
#[ignore = "a trial"]
fn full_ingress_disk_defers_acks_until_space_is_freed() {
    run_with_full_disk(ServiceId::INGRESS, 0, |stack| {
        wait_until("the cause to be reported", || {
            stack.run_expecting_success(&["status"]).contains("disk is full")
        });
        assert!(stack.run_expecting_failure(&["health", "ingress"]).contains("not ready"));
        assert!(
            stack
                .run_expecting_failure(&["send", &stack.create_unknown_peer().fingerprint, "hello"])
                .contains("disk is full")
        );
    });
}

#[test]
#[ignore = "a trial"]
fn full_trust_disk_holds_envelopes_and_fails_grants() {
    run_with_full_disk(ServiceId::TRUST, 0, |stack| {
        wait_for_inbox_count(stack, "held", 2);
        let grant = ["trust", "grant", &stack.create_unknown_peer().fingerprint, "--level", "trusted"];
        assert!(stack.run_expecting_failure(&grant).contains("disk is full"));
        assert_eq!(stack.run_json_list(&["trust", "list"]).len(), 1);
    });
}

#[test]
#[ignore = "a trial"]
fn full_session_disk_defers_delivery() {
    run_with_full_disk(ServiceId::SESSION, 2, |stack| {
        wait_until("the cause to be reported", || {
            stack.run_expecting_success(&["inbox"]).matches("disk is full").count() == 2
        });
        assert_eq!(stack.agent_log.find_prompts("during").len(), 0);
    });
}

fn overwrite_page(file: &Path, page: u64) {
    File::options()
        .write(true)
        .open(file)
        .unwrap()
        .write_all_at(&[0xff; PAGE_SIZE as usize], page * PAGE_SIZE)
        .unwrap();
}

#[test]
fn empty_truncated_or_corrupt_database_fails_startup_and_is_not_modified() {
    let mut stack = Stack::with_embedded_relay("");
    stack.start_all();
    stack.stop_service(ServiceId::TRUST);
    let truncate_to =
        |bytes| move |file: &Path| File::options().write(true).open(file).unwrap().set_len(bytes).unwrap();
    for service in ServiceId::CORE {
        let file = stack.home_directory().join(service.get_database_path());
        let original = fs::read(&file).unwrap();
        for corrupt in
            [&truncate_to(0) as &dyn Fn(&Path), &truncate_to(PAGE_SIZE), &|file| overwrite_page(file, 1)]
        {
            corrupt(&file);
            let corrupted = fs::read(&file).unwrap();
            let stderr = stack.start_expecting_failure(service);
            assert!(stderr.contains(&service.get_database_path()), "{stderr}");
            assert!(stderr.contains("damaged") || stderr.contains("malformed"), "{stderr}");
            assert!(fs::read(&file).unwrap() == corrupted);
            fs::write(&file, &original).unwrap();
        }
    }
}

#[test]
fn corruption_stops_running_service_and_missing_database_is_not_recreated() {
    let mut stack = Stack::new("");
    stack.start_service(ServiceId::TRUST);
    let alice = stack.create_granted_peer("trusted");
    let file = stack.home_directory().join(ServiceId::TRUST.get_database_path());
    // A commit from another connection invalidates the service's page cache.
    let db = rusqlite::Connection::open(&file).unwrap();
    db.execute_batch("INSERT INTO contacts VALUES (x'00'); PRAGMA wal_checkpoint(TRUNCATE)").unwrap();
    drop(db);
    (1..fs::metadata(&file).unwrap().len() / PAGE_SIZE).for_each(|page| overwrite_page(&file, page));
    stack.run_expecting_failure(&["trust", "revoke", &alice.fingerprint]);
    wait_until("the corruption to be logged", || stack.read_log().contains("trust.db is damaged"));
    stack.kill_service(ServiceId::TRUST);

    fs::remove_file(&file).unwrap();
    assert!(
        stack
            .start_expecting_failure(ServiceId::TRUST)
            .contains("it is missing, though its journal is there")
    );
    assert!(!file.exists());
}
