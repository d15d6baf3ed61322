//! State files: their manual, a run in daily parts, and the files that earlier releases wrote on the examples.

use super::course;
use crate::folder::{Folder, assert_near};

#[test]
fn the_manual_names_every_member_of_a_state_file() {
    fn members(value: &serde_json::Value) -> Vec<&String> {
        let own = value.as_object().into_iter().flatten().filter(|(name, _)| *name != "warnings");
        let own = own.flat_map(|(name, value)| [name].into_iter().chain(members(value)));
        own.chain(value.as_array().into_iter().flatten().flat_map(members)).collect()
    }
    for (name, flags) in [("monitor", ""), ("tank", "--memory inf")] {
        let folder = Folder::example(name);
        folder.text(&format!("track study.toml {flags} --state new.state"));
        let state: serde_json::Value = serde_json::from_str(&folder.read("new.state")).unwrap();
        let mut missing = members(&state["state"]["tracker"]);
        missing.retain(|member| !include_str!("../../../docs/state-file.md").contains(&format!("`{member}`")));
        assert!(missing.is_empty(), "{missing:?}");
    }
}

#[test]
fn daily_files_with_dates_give_what_the_whole_record_gives() {
    let folder = Folder::example("monitor");
    let (whole, text) = (course(&folder.json("track study.toml"), "fouling"), folder.read("plant.csv"));
    let (header, rows) = text.split_once('\n').unwrap();
    let mut last = None;
    for days in rows.lines().collect::<Vec<_>>().chunks(3 * 96) {
        folder.write("latest.csv", format!("{header}\n{}\n", days.join("\n")));
        last = course(&folder.json("track study.toml latest.csv --state plant.state"), "fouling").pop();
    }
    let (last, expected) = (last.unwrap(), whole[whole.len() - 1]);
    assert!(last[0] == expected[0] && (last[1] - expected[1]).abs() < 1e-14, "{last:?} is not {expected:?}");
}

/// These files are never written anew: a release that changes the format must go on reading them.
#[test]
fn state_files_of_every_format_go_on() {
    let dynamic = "--model PlateExchanger --set cells=2,V_hot=0.1,V_cold=0.1 --track fouling";
    let cases = [
        (include_str!("format-1/calibrating.state"), "monitor", "", "fouling"),
        (include_str!("format-1/filter.state"), "monitor", dynamic, "fouling"),
        (include_str!("format-1/batch.state"), "tank", "--memory inf", "hole"),
        (include_str!("format-2/calibrating.state"), "monitor", "", "fouling"),
        (include_str!("format-2/filter.state"), "tank", "", "hole"),
        (include_str!("format-2/batch.state"), "tank", "--memory inf", "hole"),
    ];
    for (state, name, flags, parameter) in cases {
        let folder = Folder::example(name);
        folder.write("old.state", state);
        let resumed = folder.json(&format!("track study.toml {flags} --state old.state"));
        assert!(folder.read("old.state").contains("\"format\":2"));
        assert!(resumed["left_out"].to_string().contains("that the state has seen"));
        let [_, value, error] = course(&folder.json(&format!("track study.toml {flags}")), parameter).pop().unwrap();
        assert_near(&course(&resumed, parameter).pop().unwrap()[1], value, 0.5 * error);
    }
}
