#include "agent/plans/applier.hpp"

#include <fmt/format.h>

#include "agent/plans/download.hpp"
#include "agent/plans/flush.hpp"
#include "agent/plans/install.hpp"
#include "agent/plans/instruction.hpp"
#include "agent/plans/plan_files.hpp"
#include "agent/plans/runtime_unit.hpp"
#include "base/log.hpp"
#include "host/process.hpp"

namespace drover::apply {
namespace {

model::Finding step_finding(const Error& error) {
  return model::finding_from(error, faults::plan::step_failed);
}

Task<Status> write_files(const std::vector<plans::File>& files, const Run& run) {
  if (files.empty()) co_return Status();
  StepReport step(run.emit, model::Step::files);
  const auto changed = co_await offload([&] { return write_plan_files(files); });
  if (!changed) co_return step.failed(changed.error());
  step.done(fmt::format("{} of {} changed", *changed, files.size()));
  co_return Status();
}

// What the last run left is removed only now: something that it started may have gone on using it. Only the folders
// that this run needs again, whose names begin with `prefix`, must go first. The others are given back.
Result<std::vector<Path>> clear_run_directory(const Path& directory, const std::string& prefix) {
  if (auto made = make_directories(directory.parent_path(), 0700); !made) return fail(made);
  std::error_code ignored;
  if (!std::filesystem::is_directory(std::filesystem::symlink_status(directory, ignored))) {
    return remove_path(directory).map([] { return std::vector<Path>(); });
  }
  const auto entries = list_directory(directory);
  if (!entries) return fail(entries);
  std::vector<Path> others;
  for (const auto& entry : *entries) {
    if (!entry.filename().string().starts_with(prefix)) {
      others.push_back(entry);
    } else if (auto removed = remove_path(entry); !removed) {
      return fail(removed);
    }
  }
  return others;
}

Task<> remove_leftovers(const std::vector<Path>& leftovers) {
  for (const auto& path : leftovers) {
    if (const auto removed = co_await offload([&] { return remove_path(path); }); !removed) {
      log::warning("An earlier plan's work folder stays: " + removed.error().message);
    }
  }
}

// An instruction's folder is `stem` and its index.
Task<std::optional<model::Finding>> run_in_turn(const std::vector<plans::Instruction>& instructions, const Run& run,
                                                const Path& stem, plans::SavedOutputs& outputs) {
  for (std::size_t index = 0; index < instructions.size(); ++index) {
    const auto& instruction = instructions[index];
    const InstructionTask task{instruction, name_of(instruction, index), stem.string() + std::to_string(index),
                               instruction.save_output};
    auto result = co_await run_instruction(task, run);
    if (instruction.save_output && !instruction.name.empty()) {
      outputs[instruction.name] = std::move(result.standard_output);
    }
    if (result.failure) co_return result.failure;
  }
  co_return std::nullopt;
}

Task<std::optional<model::Finding>> run_instructions(const std::vector<plans::Instruction>& instructions,
                                                     const Run& run, plans::SavedOutputs& outputs) {
  if (instructions.empty()) co_return std::nullopt;
  auto name = run.workplace.preserve_work ? "run-" + format_time_ms(wall_time()) : "run";
  std::erase(name, ':');  // the folder ends up on PATH
  const auto directory = run.workplace.work_directory / name;
  const auto prefix = fmt::format("{}_", model::short_checksum(run.checksum));
  const auto leftovers = co_await offload([&] { return clear_run_directory(directory, prefix); });
  if (!leftovers) co_return step_finding(leftovers.error());
  std::optional<model::Finding> failure;
  const auto run_all = [&]() -> Task<> {
    failure = co_await run_in_turn(instructions, run, directory / prefix, outputs);
  };
  std::vector<Task<>> both;
  both.push_back(run_all());
  both.push_back(remove_leftovers(*leftovers));
  co_await all_of(std::move(both));
  co_return failure;
}

}  // namespace

Redactor redactor_for(const plans::Plan& plan) {
  Redactor redactor;
  const auto learn_variables = [&](const std::vector<std::string>& variables) {
    for (const auto& variable : variables) redactor.learn_from(variable);
  };
  learn_variables(host::environment());
  for (const auto& file : plan.files) redactor.learn_from(file.content);
  const auto learn_instruction = [&](const plans::Instruction& instruction) {
    learn_variables(instruction.env);
    learn_variables(instruction.args);
  };
  for (const auto& instruction : plan.instructions) learn_instruction(instruction);
  for (const auto& periodic : plan.periodic_instructions) learn_instruction(periodic.instruction);
  for (const auto& download : plan.downloads) redactor.learn_from(download.url);
  for (const auto& probe : plan.probes) redactor.learn_from(probe.url);
  return redactor;
}

Task<std::optional<model::Finding>> fetch_downloads(const plans::Plan& plan, const Run& run) {
  for (const auto& download : plan.downloads) {
    if (auto fetched = co_await fetch_download(download, run); !fetched) co_return step_finding(fetched.error());
  }
  co_return std::nullopt;
}

Task<std::optional<model::Finding>> change_host(const plans::Plan& plan, const Run& run, plans::SavedOutputs& outputs) {
  if (auto written = co_await write_files(plan.files, run); !written) co_return step_finding(written.error());
  if (plan.runtime) {
    if (auto installed = co_await install_runtime(*plan.runtime, run); !installed) {
      co_return step_finding(installed.error());
    }
  }
  if (auto failure = co_await run_instructions(plan.instructions, run, outputs)) co_return failure;
  if (plan.runtime) {
    if (auto started = co_await start_runtime(*plan.runtime, run); !started) co_return step_finding(started.error());
    co_await offload([&] { prune_downloads(plan.downloads, run.workplace.paths.state_dir); });
  }
  co_await offload([&] { flush_changes(plan, run.workplace); });
  co_return std::nullopt;
}

}  // namespace drover::apply
