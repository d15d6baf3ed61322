//! Several files for one record.

use super::{DECAY, LAG, decay, record};
use crate::folder::{Folder, assert_near};

#[test]
fn files_that_are_joined_give_what_their_outer_join_does() {
    let pump = "Stamp;Flow\n01.03.2024 08:00:00;1,5\n01.03.2024 08:00:02;0,5\n01.03.2024 08:00:05;2,5\n";
    let lab = "date,y\n2024-03-01 08:00:01,0.5\n2024-03-01 08:00:02,0.6\n2024-03-01 08:00:02,0.7\n";
    let later = "date,y\n2024-03-01 08:00:02,0.7\n2024-03-01 08:00:04,1.1\n";
    let whole = "time,u,y\n0,1.5,\n1,,0.5\n2,0.5,0.6\n2,,0.7\n4,,1.1\n5,2.5,\n";
    let study = "model = 'm.mo'\nestimate = ['tau']\ncolumns = { u = 'Flow' }\n\
                 data = [{ file = ['lab.csv', { file = 'pump.csv', time = 'Stamp', date_order = 'dmy' }, 'later.csv'] }]";
    let files = [
        ("m.mo", LAG),
        ("pump.csv", pump),
        ("lab.csv", lab),
        ("later.csv", later),
        ("all.csv", whole),
        ("s.toml", study),
    ];
    let folder = Folder::with(&files);
    let (joined, single) = (folder.json("fit s.toml"), folder.json("fit m.mo all.csv --estimate tau"));
    assert_eq!((&joined["measurements"], &joined["epoch"]), (&4.into(), &"2024-03-01T08:00:00".into()));
    assert_eq!(joined["parameters"]["tau"]["value"], single["parameters"]["tau"]["value"]);

    assert!(folder.refusal("fit s.toml --columns u=Flo").contains("pump.csv"));
    assert!(folder.refusal("fit s.toml --csv later.csv").contains("later.csv"));
    folder.write("later.csv", "time,y\n4,1.1\n");
    assert!(folder.refusal("fit s.toml").contains("its times are numbers"));
}

#[test]
fn an_entry_says_how_its_own_file_is_read() {
    let other = record(0.0, 8, decay).replace("time,y", "Clock,Level");
    let study = "model = 'm.mo'\nestimate = ['k']\n\
                 data = ['a.csv', { file = 'b.csv', time = 'Clock', columns = { y = 'Level' } }]";
    let folder =
        Folder::with(&[("m.mo", DECAY), ("a.csv", &record(0.0, 8, decay)), ("b.csv", &other), ("s.toml", study)]);
    let fit = folder.json("fit s.toml");
    assert_eq!(fit["measurements"], 16);
    assert_near(&fit["parameters"]["k"]["value"], 0.8, 1e-3);
}

/// A pipe can be read only once, so it shows that the file is.
#[test]
#[cfg(unix)]
fn a_file_that_is_cut_into_experiments_is_read_once() {
    let data = "time,u,y,other\n0,1,0,0\n1,1,0.4,0.8\n2,1,0.6,0.9\n3,0,0,0\n4,1,0.3,0.6\n5,1,0.5,1\n";
    let study = |files: [&str; 2], keys: &str| {
        let entries = format!("{{ file = '{}', to = 2 }}, {{ file = '{}', from = 3{keys} }}", files[0], files[1]);
        format!("model = 'm.mo'\nestimate = ['tau']\ndata = [{entries}]")
    };
    let folder = Folder::with(&[("m.mo", LAG), ("a.csv", data), ("b.csv", data)]);
    let tau = |files, keys| {
        folder.write("s.toml", study(files, keys));
        let (reader, mut writer) = std::io::pipe().unwrap();
        std::io::Write::write_all(&mut writer, data.as_bytes()).unwrap();
        drop(writer);
        let output = folder.command().args(["fit", "s.toml", "--json"]).stdin(reader).output().unwrap();
        serde_json::from_slice::<serde_json::Value>(&output.stdout).unwrap()["parameters"]["tau"]["value"]
            .as_f64()
            .unwrap()
    };
    assert_eq!(tau(["/dev/stdin"; 2], ""), tau(["a.csv", "b.csv"], ""));
    // An entry that is read in another way gets a record of its own.
    let other = ", columns = { y = 'other' }";
    assert_eq!(tau(["a.csv"; 2], other), tau(["a.csv", "b.csv"], other));
    assert_ne!(tau(["a.csv"; 2], other), tau(["a.csv"; 2], ""));
}
