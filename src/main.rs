//! The `greyfit` command.

fn main() -> std::process::ExitCode {
    greyfit::cli::run(std::env::args_os()).into()
}
