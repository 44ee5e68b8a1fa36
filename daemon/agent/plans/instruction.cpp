#include "agent/plans/instruction.hpp"

#include <algorithm>
#include <set>

#include <fmt/format.h>

#include "agent/plans/output.hpp"
#include "base/text.hpp"
#include "host/process.hpp"

namespace drover::apply {
namespace {

constexpr std::size_t evidence_lines = 10;

std::string_view variable_name(std::string_view entry) {
  return entry.substr(0, entry.find('='));
}

Task<Status> unpack_image(const InstructionTask& task, const Run& run) {
  const auto& reference = task.instruction.image;
  StepReport step(run.emit, model::Step::image, reference);
  const auto count = [&](std::uint64_t done, std::uint64_t total) { step.count(done, total); };
  const auto origin = co_await image::stage_image(reference, task.directory, run.workplace.images, count);
  if (!origin) co_return step.failed(origin.error());
  step.done(*origin);
  co_return Status();
}

Task<Result<host::Process>> prepare_process(const InstructionTask& task, const Run& run) {
  const auto& instruction = task.instruction;
  std::error_code error;
  std::filesystem::create_directories(task.directory, error);
  if (error) co_return os_failure(error.value(), "creating " + task.directory.string());
  if (!instruction.image.empty()) {
    if (auto unpacked = co_await unpack_image(task, run); !unpacked) co_return fail(unpacked);
  }
  host::Process process{
      instruction.command.empty() ? (task.directory / "run.sh").string() : instruction.command,
      instruction.args,
      child_environment(host::environment(), instruction.env, task.directory, run.attempt),
      task.directory,
      true,
  };
  if (instruction.script.empty()) co_return process;

  const auto script = task.directory / ".script";
  auto written = co_await offload([&] { return write_file(script, instruction.script, {.mode = 0700}); });
  if (!written) co_return fail(written);
  const bool has_shebang = instruction.script.starts_with("#!");
  process.command = has_shebang ? script.string() : "/bin/sh";
  if (!has_shebang) process.arguments.insert(process.arguments.begin(), script);
  co_return process;
}

model::Finding exit_finding(const InstructionTask& task, const host::ExitStatus& status, const OutputStream& output,
                            const OutputStream& errors) {
  // 127 is how a shell says that it did not find a command.
  auto finding =
      model::make_finding(status.code == 127 ? faults::plan::command_not_found : faults::plan::instruction_failed,
                          fmt::format("Instruction {} ended with {}.", task.name, status.describe()));
  if (auto lines = errors.last_lines(evidence_lines); !lines.empty()) {
    finding.evidence.push_back({"stderr", std::move(lines)});
  } else if (lines = output.last_lines(evidence_lines); !lines.empty()) {
    finding.evidence.push_back({"stdout", std::move(lines)});
  }
  return finding;
}

InstructionResult not_started(const InstructionTask& task, const Error& error) {
  const auto explained = fail(error, fmt::format("Instruction {} could not start", task.name)).value();
  return {.exit_code = -1, .failure = model::finding_from(explained, faults::plan::instruction_failed)};
}

}  // namespace

bool belongs_to_this_service(const std::string& entry) {
  const auto name = variable_name(entry);
  return name == "NOTIFY_SOCKET" || name == "WATCHDOG_PID" || name == "WATCHDOG_USEC";
}

std::string name_of(const plans::Instruction& instruction, std::size_t index) {
  return instruction.name.empty() ? fmt::format("#{}", index + 1) : instruction.name;
}

std::vector<std::string> child_environment(const std::vector<std::string>& agent, const std::vector<std::string>& own,
                                           const Path& directory, int attempt) {
  std::vector<std::string> all;
  std::ranges::remove_copy_if(agent, std::back_inserter(all), belongs_to_this_service);
  const auto path = std::ranges::find(agent, "PATH", variable_name);
  all.insert(all.end(), own.begin(), own.end());
  all.push_back("CATTLE_AGENT_EXECUTION_PWD=" + directory.string());
  all.push_back(fmt::format("CATTLE_AGENT_ATTEMPT_NUMBER={}", attempt));
  all.push_back(fmt::format(
      "{}:{}", path == agent.end() ? "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin" : *path,
      directory.string()));

  std::vector<std::string> kept;
  std::set<std::string_view> seen;
  std::copy_if(all.rbegin(), all.rend(), std::back_inserter(kept),
               [&](const std::string& entry) { return seen.insert(variable_name(entry)).second; });
  std::ranges::reverse(kept);
  return kept;
}

Task<InstructionResult> run_instruction(const InstructionTask& task, const Run& run) {
  const auto process = co_await prepare_process(task, run);
  if (!process) co_return not_started(task, process.error());

  StepReport step(run.emit, model::Step::instruction, task.name);
  const auto as_events = [&](const char* stream) {
    return [&, stream](std::string line) { run.emit(model::OutputLine{task.name, stream, std::move(line)}); };
  };
  OutputStream output(run.redactor, task.save_stdout, as_events("stdout"));
  OutputStream errors(run.redactor, task.save_stderr, as_events("stderr"));
  const auto status = co_await host::run_process(*process, [&](host::Pipe pipe, std::string_view bytes) {
    (pipe == host::Pipe::standard_output ? output : errors).feed(bytes, OutputStream::Clock::now());
  });
  if (!status) co_return not_started(task, step.failed(status.error()).value());
  output.finish();
  errors.finish();

  const bool too_long = !output.saved() || !errors.saved();
  InstructionResult result{status->code, output.take_saved(), errors.take_saved()};
  if (status->code != 0) {
    step.failed({.message = status->describe()});
    result.failure = exit_finding(task, *status, output, errors);
  } else if (too_long) {
    step.done(fmt::format("its output is not saved: it passed the limit of {}",
                          text::format_bytes(OutputStream::saved_bytes)));
  } else {
    step.done();
  }
  co_return result;
}

}  // namespace drover::apply
