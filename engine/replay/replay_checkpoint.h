#pragma once

// All replays of a job share one checkpoint, in a folder inside the job's. Its positions are the letters that are done.

#include <string>
#include <string_view>

#include "engine/checkpoint/format.h"
#include "engine/plan/plan.h"
#include "engine/replay/letter_set.h"

namespace etl::replay {

/// Takes the job's own plan.
std::string ReplayFolder(const Plan& plan);

/// Gives a job's plan the folder and the settings of its replays. Its sources stay, so it must not be run yet.
Plan WithReplayCheckpoint(Plan plan);

/// Of all sources, since the one that a letter goes to may have been renamed. Throws as LetterSet::Add.
LetterSet ReplayedLetters(const checkpoint::Manifest& manifest);

/// Makes the rewind that a message advises one of the replay. As it stands, it would move the job itself.
std::string AdviceForReplay(std::string_view message);

}  // namespace etl::replay
