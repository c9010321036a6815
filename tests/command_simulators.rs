//! Programs that are started once for each simulation.

use crate::rig::{Rig, number};

#[test]
fn sixteen_copies_that_write_one_file_name_never_read_each_others() {
    let rig = Rig::simulator(
        "command = ['./sim']\ntemplates = { 'conf/in.cfg' = 'in.template' }\noutput = 'out.csv'\nconstants = { steps = 3 }",
    );
    let script = "#!/bin/sh\ntest ! -e out.csv || exit 1\n. conf/in.cfg\nprintf 'echo,given,steps\\n%s,%s,%s\\n' $MU $SEED $STEPS > out.csv\nsleep 0.02\n";
    rig.write("sim", script).write("in.template", "MU={mu}\nSEED={seed}\nSTEPS={steps}\n");
    rig.observed("{ echo = 0, given = 1e9, steps = 3 }").run("--workers 16");
    let rows = rig.export();
    assert_eq!(rows.len(), 200);
    for row in rows {
        assert_eq!(
            (&row["echo"], number(&row, "given"), number(&row, "steps")),
            (&row["mu"], number(&row, "seed"), 3.0)
        );
    }
}

#[test]
fn the_last_line_is_read_as_fortran_prints_it() {
    let rig = Rig::simulator(
        "command = ['printf', 'step 1\\n 1.5D+02, -2.5-101 2*.5 %s\\r\\n  \\n', '{mu}']"
            .replace('\'', "\"")
            .as_str(),
    );
    rig.observed("[0, 0, 0, 0, 0]").budget(30).run("");
    for row in rig.export() {
        let found = [1, 2, 3, 4, 5].map(|position| number(&row, &format!("output_{position}")));
        assert_eq!(found, [150.0, -2.5e-101, 0.5, 0.5, number(&row, "mu")]);
    }
}

#[test]
fn text_stays_text_in_arguments_and_exports() {
    let rig = Rig::simulator(r#"command = ["sh", "-c", "echo ${#1}", "sh", "{label}"]"#);
    rig.parameters(
        r#"label = { dist = "choice", values = ["=1+1", "$(touch HERE/ran); \"x\", y"] }"#,
    )
    .observed("[4]");
    let answer = rig.run("");
    assert!(!rig.path("ran").exists());
    assert_eq!(answer["parameters"][0]["probabilities"]["=1+1"], 1.0);
    assert!(
        rig.export()
            .iter()
            .all(|row| row["label"] == "'=1+1" || row["label"].ends_with("); \"x\", y"))
    );
}

#[test]
fn a_death_by_signal_is_tried_again_but_an_error_exit_is_not() {
    let script = "#!/bin/sh
echo $2 >> HERE/calls
case $1 in
  once) mkdir HERE/tried-$2 2>/dev/null && kill -9 $$ ;;
  always) kill -SEGV $$ ;;
  error) echo 'bad input' >&2; exit 3 ;;
  mute) exit 0 ;;
esac
echo 1
";
    let rig = Rig::simulator("command = ['./sim', '{fate}', '{seed}']");
    rig.write("sim", script)
        .parameters("fate = { dist = 'choice', values = ['once', 'always', 'error', 'mute'] }")
        .budget(40)
        .run("");
    for row in rig.export() {
        let n_calls = rig.read("calls").lines().filter(|seed| *seed == row["seed"]).count();
        let expected = match &*row["fate"] {
            "once" => ("ok", 2),
            "always" => ("crashed", 2),
            "error" => ("crashed", 1),
            _ => ("unreadable", 1),
        };
        assert_eq!((&*row["status"], n_calls), expected, "{row:?}");
    }
    rig.simfer("failures test")
        .exits(0, &["SIGSEGV", "exit status: 3", "| bad input", "fate = error"]);
}

#[test]
fn a_missing_program_is_wrong_input() {
    let rig = Rig::simulator("command = ['no-such-simulator', '{mu}']");
    rig.simfer("run campaign.toml").exits(2, &["no-such-simulator", "campaign.toml:9"]);
    assert_eq!(rig.n_stored(), 0);
}

#[test]
fn a_simulator_that_changes_its_files_does_not_change_the_next_one_s() {
    let rig = Rig::simulator(
        "command = ['sh', '-c', 'echo more >> state; wc -l < state']\nfiles = ['state']",
    );
    rig.write("state", "one\n").budget(30).simfer("run campaign.toml");
    assert!(rig.export().iter().all(|row| row["output"] == "2.0"));
    assert_eq!(rig.read("state"), "one\n");
}

#[test]
fn a_template_s_byte_order_mark_does_not_reach_the_program() {
    let rig = Rig::simulator("command = ['cat', 'in']\ntemplates = { in = 'in.template' }");
    rig.write("in.template", "\u{feff}{mu}\r\n");
    assert_eq!(rig.json("check campaign.toml --simulations 1")["simulations"]["ok"], 1);
}

#[test]
fn a_template_may_be_filled_in_under_its_own_name() {
    let rig = Rig::simulator("command = ['cat', 'in.ini']\ntemplates = { 'in.ini' = 'in.ini' }");
    rig.write("in.ini", "{mu}\n").budget(20).run("");
    assert!(rig.export().iter().all(|row| row["output"] == row["mu"]));
    assert_eq!(rig.read("in.ini"), "{mu}\n");
}
