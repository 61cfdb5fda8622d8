fn main() -> std::process::ExitCode {
    donewhen_retro::main()
}
