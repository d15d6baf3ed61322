//! Studies, flags, exit codes and the files that the command writes.

use std::io::Read;
use std::process::Stdio;

use crate::folder::{Folder, assert_near, column};

const DECAY: &str = "model Decay
  parameter Real k(unit = \"1/s\", min = 0) = 1, floor = 0;
  output Real x(start = 1);
equation
  der(x) = -k*(x - floor);
end Decay;
";
const LINE: &str = "model Line
  parameter Real a = 1, b = 0;
  input Real u;
  output Real y;
equation
  y = a*u + b;
end Line;
";
/// Least squares gives a = 1.99 and b = 1.04, with a sum of squares of 0.107.
const POINTS: &str = "u,y\n0,1.1\n1,2.9\n2,5.2\n3,6.8\n4,9.1\n";
const STUDY: &str = "model = \"line.mo\"\ndata = \"points.csv\"\nestimate = [\"a\", \"b\"]\n";

fn decay(start: f64, rate: f64) -> String {
    let rows = (0..=20).map(|row| f64::from(row) * 0.25).map(|t| format!("{t},{}\n", start * (-rate * t).exp()));
    format!("time,x\n{}", rows.collect::<String>())
}

fn folder() -> Folder {
    let (one, two) = (decay(3.0, 0.5), decay(5.0, 0.8));
    let models = [("decay.mo", DECAY), ("line.mo", LINE), ("points.csv", POINTS), ("study.toml", STUDY)];
    Folder::with(&[&models[..], &[("one.csv", &one), ("two.csv", &two)]].concat())
}

#[test]
fn a_study_and_flags_give_the_same_fit() {
    let folder = folder();
    for arguments in [
        "study.toml",
        ".",
        "line.mo points.csv --estimate a,b",
        "--model line.mo --data points.csv --estimate a --estimate b",
    ] {
        let fit = folder.json(&format!("fit {arguments}"));
        assert_eq!((&fit["format"], &fit["converged"]), (&1.into(), &true.into()));
        assert_near(&fit["parameters"]["a"]["value"], 1.99, 1e-6);
        assert_near(&fit["parameters"]["a"]["std_error_independent"], (0.107_f64 / 3.0 / 10.0).sqrt(), 1e-6);
        assert_near(&fit["sse"], 0.107, 1e-9);
    }
}

#[test]
fn a_flag_wins_and_paths_start_from_the_study() {
    let folder = folder();
    folder.write(
        "sub/s.toml",
        "model = \"../line.mo\"\ndata = \"../points.csv\"\nestimate = [\"a\", \"b\"]\n[set]\nb = 5\n",
    );
    let fit = folder.json("fit sub/s.toml --estimate a --set b=1");
    assert!(fit["parameters"]["b"].is_null());
    // Σu(y − 1)/Σu²
    assert_near(&fit["parameters"]["a"]["value"], 60.1 / 30.0, 1e-6);
}

#[test]
fn set_takes_arrays_elements_booleans_and_dotted_names() {
    let model = "model Part parameter Real h = 0; end Part;
        model M
          parameter Real A[2, 2] = zeros(2, 2);
          parameter Boolean on = false;
          Part upper, lower;
          output Real y[2];
        equation
          y[1] = A[1, 2] + 10*A[2, 1];
          y[2] = if on then upper.h + 10*lower.h else -1;
        end M;";
    let study = "model = \"m.mo\"\n[set]\nA = [[1, 2], [3, 4]]\nupper.h = 5\non = true\n[set.lower]\nh = 6\n";
    let folder = Folder::with(&[("m.mo", model), ("study.toml", study)]);
    assert_eq!(folder.text("simulate study.toml"), "time,y[1],y[2]\n0,32,65\n");
    assert_eq!(folder.text("simulate study.toml --set A[1,2]=7,upper.h=.5"), "time,y[1],y[2]\n0,37,60.5\n");
    assert_eq!(folder.text("simulate study.toml --set A={{0,1},{2,0}} --set on=false"), "time,y[1],y[2]\n0,21,-1\n");
}

#[test]
fn a_mistake_in_a_study_is_shown_at_its_line_with_a_way_out() {
    let folder = folder();
    let cases = [
        ("estimat = [\"a\"]", "did you mean `estimate`?"),
        ("estimate = [\"a\", \"bb\"]", "did you mean `b`?"),
        ("set = { aa = 1 }", "did you mean `a`?"),
        ("set = { a = \"fast\" }", "not a finite number"),
        ("set = { a = nan }", "must be a finite number"),
        ("set = { hold = \"previous\" }", "move it above the first [table]"),
        ("set.a = 0,5", "decimal point"),
        ("hold = \"previus\"", "did you mean `previous`?"),
        ("hold = “linear”", "straight quotes"),
        ("hold\u{a0}= \"linear\"", "no-break"),
        ("noise = { y = -1 }", "a positive standard deviation"),
        ("noise = { yy = 1 }", "did you mean `y`?"),
        ("columns = { uu = \"u\" }", "did you mean `u`?"),
        ("validate = \"point.csv\"", "did you mean `points.csv`?"),
        ("validate = { file = \"points.csv\", sett = {} }", "did you mean `set`?"),
        ("validate = \"runs\\new.csv\"", "forward slashes"),
        ("exclude = [1, 2, 3]", "a start and an end"),
        ("exclude = [[3, 1]]", "ends before it starts"),
        ("memory = 0", "a positive length of time"),
    ];
    for (line, expected) in cases {
        folder.write("bad.toml", format!("model = \"line.mo\"\ndata = \"points.csv\"\n{line}\n"));
        let message = folder.refusal("check bad.toml");
        assert!(message.contains("bad.toml:3:") && message.contains(expected), "{line}\n{message}");
    }
}

#[test]
fn a_mistake_in_the_arguments_is_named() {
    let folder = folder();
    let cases = [
        ("fit points.csv line.mo", "the model comes first"),
        ("fit line.mo", "no data"),
        ("fit studi.toml", "did you mean `study.toml`?"),
        ("check PlateExchangr", "did you mean `PlateExchanger`?"),
        ("fit study.toml --set a", "NAME=VALUE"),
        ("fit study.toml --set a=0,5", "with a point"),
        ("fit study.toml --set c=1", "--set c=1"),
        ("fit study.toml --threads 0", "from 1 to"),
        ("fit study.toml --using points.csv", "not the result of a fit"),
        ("simulate decay.mo", "--stop"),
        ("simulate decay.mo --stop -1", "before the start"),
        ("simulate decay.mo --stop 1 --step 1e-12", "100 million cells"),
        ("simulate study.toml --stop 1", "has no times"),
        ("example exchangr", "did you mean `exchanger`?"),
    ];
    for (arguments, expected) in cases {
        let message = folder.refusal(arguments);
        assert!(message.contains(expected) && !message.contains("[table]"), "{arguments}\n{message}");
    }
}

#[test]
fn a_damaged_study_is_refused_or_read_but_never_panics() {
    let folder = folder();
    let study = format!(
        "{STUDY}exclude = [[1, 2]]\nnoise = {{ y = 0.1 }}\n[set]\nb = 1\n[columns]\nu = {{ column = \"u\" }}\n"
    );
    let pieces = ["[", "]", "{", "}", "\"", "=", ",", ".", "\n", "é", "-", "inf", "1e999", "2024-01-01", "true", ""];
    let mut random = fastrand::Rng::with_seed(7);
    let mut refused = 0;
    for _ in 0..1000 {
        let mut text = study.clone();
        let start = random.usize(..text.len());
        text.replace_range(start..text.len().min(start + random.usize(..6)), random.choice(pieces).unwrap());
        folder.write("damaged.toml", text);
        let result =
            greyfit::Study::open(folder.path("damaged.toml")).and_then(|study| study.check(&Default::default()));
        refused += usize::from(result.is_err_and(|error| error.to_string().contains(&error.message)));
    }
    assert!((500..1000).contains(&refused), "{refused}");
}

#[test]
fn an_experiment_has_values_and_unknowns_of_its_own() {
    let folder = folder();
    let entries = "{ file = \"one.csv\", estimate = [\"k\"] }, { file = \"two.csv\", set = { k = 0.8, x = 4 } }";
    folder.write("own.toml", format!("model = \"decay.mo\"\ndata = [{entries}]\n"));
    let fit = folder.json("fit own.toml");
    assert_near(&fit["experiments"][0]["parameters"]["k"]["value"], 0.5, 1e-5);
    assert_near(&fit["experiments"][1]["initial_state"]["x"]["value"], 5.0, 1e-4);

    folder.write("fit.json", fit.to_string());
    let both = folder.text("simulate own.toml --using fit.json");
    assert!(both.lines().last().unwrap().ends_with(",two.csv"));
    assert_near(&column(&both, "x")[20], 3.0 * (-2.5_f64).exp(), 1e-4);
    assert_near(&column(&both, "x")[41], 5.0 * (-4.0_f64).exp(), 1e-4);
}

#[test]
fn from_to_and_exclude_choose_the_rows_and_dates_stay_dates() {
    let folder = folder();
    let rows = [(8, 0, 50), (9, 1, 3), (10, 2, 5), (11, 3, 90), (12, 4, 9), (13, 5, -7)];
    let rows: String = rows.map(|(hour, u, y)| format!("2024-03-01 {hour:02}:00,{u},{y}\n")).concat();
    folder.write("points.csv", format!("time,u,y\n{rows}"));
    let times = "from = 2024-03-01T09:00:00\nto = \"2024-03-01 12:00\"\nexclude = [[\"2024-03-01 10:30\", 11000]]\n";
    folder.write("study.toml", format!("{STUDY}{times}"));
    let fit = folder.json("fit study.toml");
    assert_near(&fit["parameters"]["a"]["value"], 2.0, 1e-9);
    assert_eq!((&fit["measurements"], &fit["epoch"]), (&3.into(), &"2024-03-01T08:00:00".into()));
    assert!(folder.text("fit study.toml").contains("from 2024-03-01 09:00:00 to 2024-03-01 12:00:00"));
    assert_eq!(folder.json("fit study.toml --from 0 --exclude 1..2")["measurements"], 5);
}

#[test]
fn simulate_takes_its_times_from_flags_or_the_annotation() {
    let folder = folder();
    let csv = folder.text("simulate decay.mo --stop 0.35 --step 0.1");
    assert_eq!(column(&csv, "time"), [0.0, 0.1, 0.2, 0.3, 0.35]);
    assert_near(&column(&csv, "x")[4], (-0.35_f64).exp(), 1e-5);
    let annotation = "annotation(experiment(StartTime = 1, StopTime = 2, Interval = 0.5));\nend Decay";
    folder.write("decay.mo", DECAY.replace("end Decay", annotation));
    assert_eq!(column(&folder.text("simulate decay.mo"), "time"), [1.0, 1.5, 2.0]);
    assert_eq!(column(&folder.text("simulate decay.mo --stop 1.5"), "time"), [1.0, 1.5]);
}

#[test]
fn using_a_fit_gives_its_values_its_settings_and_bands() {
    let folder = folder();
    folder.write("fit.json", folder.text("fit study.toml --json"));
    let csv = folder.text("simulate line.mo points.csv --using fit.json");
    let middle = |name| column(&csv, name)[2];
    assert_near(&middle("y"), 5.02, 1e-6);
    // At the mean of u, the line's standard error is s/√5, and t(3) is 3.18.
    assert_near(&(middle("y_model_high") - 5.02), 3.182 * (0.107_f64 / 15.0).sqrt(), 0.06);
    assert!(middle("y_high") > middle("y_model_high") && middle("y_low") < middle("y_model_low"));

    folder.write("fit.json", folder.text("fit line.mo points.csv --estimate a --set b=1 --json"));
    let first =
        |flags: &str| column(&folder.text(&format!("simulate line.mo points.csv --using fit.json {flags}")), "y")[0];
    assert_eq!([first(""), first("--set b=4")], [1.0, 4.0]);
}

#[test]
fn the_text_fits_a_screen_and_rounds_to_the_uncertainty() {
    let text = folder().text("fit study.toml");
    assert!(text.starts_with("Line: Converged") && text.lines().count() <= 24, "{text}");
    assert!(text.lines().any(|line| line.starts_with("a ") && line.contains(" 1.990 ")), "{text}");
}

#[test]
fn the_textbook_method_prints_its_iterates() {
    let text = folder().text("fit decay.mo one.csv --estimate k --set k=0.7 --method textbook");
    let mut table = text.lines().skip_while(|line| !line.starts_with("iteration")).skip(1);
    assert!(table.next().unwrap().contains("0.7000000"), "{text}");
    assert!(table.take_while(|line| !line.is_empty()).last().unwrap().contains(" 0.50000"), "{text}");
}

#[test]
fn csv_holds_the_series_and_no_formula() {
    let folder = folder();
    folder.write("=other.csv", POINTS);
    folder.text("fit study.toml --validate =other.csv --csv series.csv");
    let csv = folder.read("series.csv");
    assert_eq!(column(&csv, "y_measured")[2], 5.2);
    assert_near(&column(&csv, "y_residual")[7], 0.18, 1e-6);
    assert!(csv.ends_with(",'=other.csv (validation)\n"), "{csv}");
}

#[test]
fn a_result_is_never_written_over_an_input() {
    let folder = folder();
    for flag in [
        "--csv points.csv",
        "--csv ./points.csv",
        "--report line.mo",
        "--report study.toml",
        "one.csv --csv points.csv",
    ] {
        assert!(folder.refusal(&format!("fit study.toml {flag}")).contains("one of this run's inputs"), "{flag}");
    }
    #[cfg(unix)]
    {
        std::os::unix::fs::symlink("points.csv", folder.path("link.csv")).unwrap();
        assert!(folder.refusal("fit study.toml --csv link.csv").contains("one of this run's inputs"));
    }
    assert!(folder.refusal("fit study.toml --csv x --report ./x").contains("the same file"));
    assert!(folder.refusal("fit study.toml --report nowhere/r.html").contains("folder does not exist"));
    assert_eq!([folder.read("points.csv"), folder.read("line.mo"), folder.read("study.toml")], [POINTS, LINE, STUDY]);
}

#[test]
fn an_example_never_overwrites_a_file() {
    let folder = Folder::with(&[("mine/study.toml", "# mine")]);
    assert!(folder.refusal("example exchanger mine").contains("already there"));
    assert_eq!(folder.read("mine/study.toml"), "# mine");
    assert_eq!(folder.path("mine").read_dir().unwrap().count(), 1);
    assert_eq!(folder.text("example exchanger"), folder.text("example exchanger"));
}

#[test]
fn a_model_that_cannot_be_run_exits_with_1() {
    let model = "model Burst output Real x(start = 1, fixed = true); equation der(x) = x^2; end Burst;";
    let run = Folder::with(&[("m.mo", model)]).run("simulate m.mo --stop 2");
    assert_eq!((run.code, run.stdout.as_str()), (1, ""), "{}", run.stderr);
}

#[test]
fn a_closed_pipe_is_quiet() {
    let folder = folder();
    let mut command = folder.command();
    command.args(["simulate", "decay.mo", "--stop", "1", "--step", "2e-5"]);
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut start = [0; 6];
    child.stdout.take().unwrap().read_exact(&mut start).unwrap();
    let output = child.wait_with_output().unwrap();
    assert_eq!((&start, output.status.code(), output.stderr.len()), (b"time,x", Some(0), 0));
}

#[test]
fn every_command_has_help_with_an_example() {
    let folder = folder();
    let overview = folder.text("--help");
    for command in ["fit", "simulate", "check", "track", "diagnose", "fleet", "example", "completions"] {
        let help = folder.text(&format!("{command} --help"));
        assert!(overview.contains(help.lines().next().unwrap()), "{help}");
        assert!(help.split("\nExample").nth(1).unwrap().contains(&format!("greyfit {command}")), "{help}");
    }
    assert_eq!(folder.text("--version"), format!("greyfit {}\n", env!("CARGO_PKG_VERSION")));
    assert!(folder.text("completions bash").contains("--estimate"));
}
