#pragma once

#include <cstdint>
#include <ctime>
#include <functional>
#include <string>
#include <vector>

#include "cordon/policy/policy.hpp"
#include "cordon/state/directory.hpp"

// Homes that last, in STATE/homes/NAME. docs/homes.md gives the layout. All of this throws
// SetupError.
namespace cordon::state {

/// A home that is in use, and so can't be removed, while this object lives.
class Home {
 public:
  /// Makes it if need be.
  Home(const policy::HomeName& wanted, const policy::Environment& caller,
       const hostfs::HostFiles& files);

  /// As `cordon homes` lists it. A project's own home has "@" and that project in its name.
  const std::string& name() const { return name_; }
  /// cordon's own files about the home, which no sandbox sees.
  const Directory& records() const { return records_; }

  /// Calls `work` while no other run opens or prepares a home. Its argument tells whether this
  /// home's only user is this object.
  void exclusively(const std::function<void(bool alone)>& work) const;

 private:
  std::string name_;
  Directory homes_;
  Directory records_;  ///< Holds a shared lock.
};

/// The directory in Home::records() that is the command's HOME. All that it holds is hostile.
inline constexpr const char* kHomeFiles = "files";

/// 32 random bytes in hexadecimal, the same for as long as the policy's home exists. No sandbox can
/// read or change them. Empty if the policy has no home.
std::string home_seed(const policy::Policy& policy, const policy::Environment& caller,
                      const hostfs::HostFiles& files);

struct HomeSummary {
  std::string name;
  std::string path;     ///< Of its files.
  std::string project;  ///< Empty unless it is a project's own.
  std::uint64_t bytes = 0;
  bool fully_measured = true;  ///< False if a directory in it is closed, or too deep.
  bool in_use = false;
  std::time_t last_used = 0;
};

/// Sorted by name. Without `measure`, no size is taken.
std::vector<HomeSummary> list_homes(const policy::Environment& caller,
                                    const hostfs::HostFiles& files, bool measure);

/// Refuses one that is missing or in use.
void remove_home(const std::string& name, const policy::Environment& caller,
                 const hostfs::HostFiles& files);

}  // namespace cordon::state
