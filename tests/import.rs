//! Simulations out as Parquet, and in from tables that other programs wrote.

use simfer_core::data::Table;

use crate::rig::{MODEL, Rig, Running, assert_posterior, rows};

fn python(rig: &Rig, script: &str) {
    let mut python = rig.program("python3");
    python.args(["-c", script]);
    Running::start(python).wait().exits(0, &[]);
}

/// Writes `table.csv` from the conjugate model, with the rows that `rows` makes of `mu` and `x`.
fn write_table(rig: &Rig, rows: &str) {
    let start = "import numpy as np\nrng = np.random.default_rng(1)\nmu = rng.normal(size=40_000)\nx = rng.normal(mu, 0.5)";
    python(
        rig,
        &format!(
            "{start}\nnp.savetxt('table.csv', np.c_[x, mu][{rows}], delimiter=';', header='Y;MU')"
        ),
    );
}

const IMPORT: &str = "import campaign.toml --from table.csv --design";

#[test]
fn draws_from_the_prior_give_the_posterior_count_once_and_are_built_on() {
    let rig = Rig::python(MODEL);
    write_table(rig.budget(41_000), "np.argsort(x)");
    assert_eq!(rig.json(&format!("{IMPORT} prior"))["simulations"], 40_000);
    assert_posterior(
        &rig.json("posterior test --set strategy.adjust=none"),
        0,
        0.8,
        0.2_f64.sqrt(),
    );
    assert_eq!(rig.json(&format!("{IMPORT} prior"))["already_stored"], 40_000);
    rig.simfer("replay test 5").exits(2, &["imported"]);

    let answer = rig.simfer("run campaign.toml --json").exits(0, &["ran 1,000 simulations"]).json();
    assert_posterior(&answer, 0, 0.8, 0.2_f64.sqrt());
    let export = rig.export();
    assert!(export[0]["seed"].is_empty() && !export[40_000]["seed"].is_empty());
}

#[test]
fn other_draws_are_refused_as_the_prior_s_and_never_weighted() {
    let rig = Rig::python(MODEL);
    write_table(rig.budget(5000), "np.flatnonzero(x > 0)[:1000]");
    rig.simfer(&format!("{IMPORT} prior"))
        .exits(2, &["`mu` do not follow its prior", "--design unknown"]);
    assert!(!rig.path("simfer.db").exists());
    rig.json(&format!("{IMPORT} unknown"));
    rig.simfer("posterior test").exits(1, &["how they were drawn", "--method bolfi"]);
    let answer = rig.run("");
    assert_posterior(&answer, 0, 0.8, 0.2_f64.sqrt());
    assert!(answer["warnings"].to_string().contains("1000 simulations were left out"));
}

#[test]
fn a_wrong_table_is_refused_by_its_line_and_stores_nothing() {
    let rig = Rig::python(MODEL);
    rig.parameters("mu = { dist = 'uniform', low = 0, high = 1 }");
    for (table, words) in [
        ("mu,x\n0.5,1\n1.5,2", ["line 3", "outside the prior"]),
        ("mu,x\n0.5,1\n,2", ["line 3", "`mu`"]),
        ("mu,x\n0.5,1\n0.6,oops", ["line 3", "oops"]),
        ("mu,x,status\n0.5,1,failed\n0.6,2,ok.", ["line 3", "status `ok.` is unknown"]),
        ("nu,x\n0.5,1", ["no column `mu`", "`nu`"]),
        ("mu,x,y\n0.5,1,2", ["observed 1 value", "simulated 2 values"]),
        ("0.5,1\n0.6,2", ["table.csv", "no header"]),
    ] {
        rig.write("table.csv", table).simfer(&format!("{IMPORT} unknown")).exits(2, &words);
    }
    assert!(!rig.path("simfer.db").exists());
}

#[test]
fn an_array_s_columns_are_read_in_any_order_and_case_and_remarks_are_left_out() {
    let rig = Rig::python(MODEL);
    rig.observed("[1, 2, 3]");
    for (name, header) in
        [("plain", "Output 3,Remarks,OUTPUT_1,MU,output_2"), ("named", "x_3,note,x_1,mu,x_2")]
    {
        rig.write("table.csv", &format!("{header}\n30,checked,10,0.5,20\n31,,11,0.6,21"));
        rig.json(&format!("{IMPORT} unknown --set name={name}"));
        rig.json(&format!("export {name} --output again.csv"));
        assert!(rig.read("again.csv").contains(",0.5,10.0,20.0,30.0"), "{}", rig.read("again.csv"));
    }
    rig.write("table.csv", "q_90,q_10,mu,q_50\n30,10,0.5,20").json(&format!("{IMPORT} unknown"));
    assert!(
        rig.export()[0].contains_key("q_90") && rig.read("export.csv").contains("30.0,10.0,20.0")
    );
}

#[test]
fn an_export_comes_back_whole_from_csv_and_from_parquet_that_arrow_has_read_and_written() {
    let model = "def simulate(mu, word, n, rng):
    assert mu > -1
    return {'x': rng.normal(mu, 1, n), 'size': len(word)}";
    let rig = Rig::python(model);
    let others = "word = { dist = 'choice', values = ['=a', 'b,c'] }\nn = { dist = 'integer', low = 2, high = 4 }";
    rig.edit("[simulator]", &format!("{others}\n[simulator]")).observed("{ x = [1, 2], size = 2 }");
    rig.summaries("use = 'mean'").budget(500).run("--set strategy.method=rejection");
    let export = rig.export();
    rig.json("export test --output out.parquet --provenance");
    let script = "import csv, pyarrow.parquet as pq
table = pq.read_table('out.parquet')
assert [str(table.schema.field(it).type) for it in ['index', 'status', 'mu', 'n']] == ['int64', 'string', 'double', 'int64']
for ours, text in zip(table.to_pylist(), csv.DictReader(open('export.csv')), strict=True):
    assert ours['word'] in ['=a', 'b,c'] and ours['seed'] == int(text['seed'])
    assert ours['x_4'] == (float(text['x_4']) if text['x_4'] else None)
pq.write_table(table, 'back.parquet')";
    python(&rig, script);

    for (name, file) in [("text", "export.csv"), ("arrow", "back.parquet")] {
        rig.json(&format!("import campaign.toml --set name={name} --from {file} --design prior"));
        rig.json(&format!("export {name} --output again.csv"));
        let mut again = rows(&rig.read("again.csv"));
        again
            .iter_mut()
            .zip(&export)
            .for_each(|(row, first)| _ = row.insert("seed".into(), first["seed"].clone()));
        assert!(again == export, "{file}");
        assert_eq!(rig.status(name)["state"], "finished");
    }
}

#[test]
fn bolfi_reads_a_table_of_unknown_design() {
    let rig = Rig::python(MODEL);
    write_table(&rig, "np.flatnonzero(mu > -0.5)[:500]");
    rig.budget(500).json(&format!("{IMPORT} unknown"));
    assert_posterior(&rig.json("posterior test --method bolfi"), 0, 0.8, 0.2_f64.sqrt());
}

#[test]
fn accents_may_be_written_apart_from_their_letters() {
    let rig = Rig::python(MODEL);
    rig.parameters("'durée' = { dist = 'choice', values = ['été', 'hiver'] }");
    rig.write("table.csv", "dure\u{301}e,x\nhiver,1\ne\u{301}te\u{301},2");
    rig.json(&format!("{IMPORT} unknown"));
    assert_eq!(rig.export()[1]["durée"], "été");
}

#[test]
fn the_summaries_are_set_up_once() {
    let rig = Rig::python(MODEL);
    rig.write("own.py", "def twice(x):\n    return 2 * x['x']");
    rig.with("setup = 'printf . >> HERE/setups'");
    rig.summaries("python = 'own.py:twice'")
        .observed("{ x = 1 }")
        .write("table.csv", "mu,x\n0.5,1\n0.6,2");
    rig.json(&format!("{IMPORT} unknown"));
    assert_eq!(rig.read("setups"), ".");
}

#[test]
fn a_damaged_parquet_file_gets_our_error_alone() {
    let rig = Rig::python(MODEL);
    let script = "import pyarrow as pa, pyarrow.parquet as pq
table = pa.table({'mu': [1.0, None, 2.0]})
pq.write_table(table, 'table.parquet', compression='none', data_page_version='2.0')";
    python(&rig, script);
    let path = rig.path("table.parquet");
    let mut bytes = std::fs::read(&path).unwrap();
    // Only some damage makes the library panic.
    let is_fatal = |at: &usize| {
        let kept = std::mem::replace(&mut bytes[*at], 0);
        std::fs::write(&path, &bytes).unwrap();
        bytes[*at] = kept;
        Table::read(&path, &[]).is_err_and(|error| error.message.ends_with("it is damaged"))
    };
    (4..200).find(is_fatal).expect("the library panics on some damage");
    let ended = rig.simfer("import campaign.toml --from table.parquet --design unknown");
    assert!(!ended.exits(2, &["table.parquet", "damaged"]).stderr.contains("panicked"));
}
