/* What the bridge's C++ files share. */
#ifndef OPS_BRIDGE_INTERNAL_HPP
#define OPS_BRIDGE_INTERNAL_HPP

#include "bridge/bridge.h"

#include <gemmi/cifdoc.hpp>
#include <gemmi/model.hpp>

#include <memory>

namespace bridge {

const char *keep_message(const char *message);

template <class Work>
const char *guarded(Work work) noexcept {
    try {
        work();
        return nullptr;
    } catch (const std::bad_alloc &) {
        return "there is not enough memory";
    } catch (const std::exception &error) {
        return keep_message(error.what());
    }
}

/* C sees a `View`; its `Owner`, which derives from it, lives until bridge_free. */
void keep_alive(const void *view, std::shared_ptr<void> owner);

template <class View, class Owner>
void hand_over(std::shared_ptr<Owner> owner, const View **view) {
    const View *seen = owner.get();
    keep_alive(seen, std::move(owner));
    *view = seen;
}

gemmi::cif::Document parse_cif(FileBytes file);
void write_file(const char *path, const std::string &bytes);

Crystal describe_crystal(const gemmi::UnitCell &cell, const std::string &name, const gemmi::SpaceGroup *group);
gemmi::UnitCell cell_of(const Crystal &crystal);
const gemmi::SpaceGroup &group_of(const Crystal &crystal);
unsigned radiations_in(const std::string &text);
std::string values_of(gemmi::cif::Block &block, std::initializer_list<const char *> tags); /* one a line */

/* pdb_text.cpp */
void check_element(const std::string &symbol, const std::string &place);
void check_number(const std::string &text, const char *what, const std::string &place);
std::string mended_pdb(FileBytes file);

/* refinement_records.cpp */
std::string with_refinement(const std::string &pdb, const Refinement &refinement);
void set_refinement(gemmi::cif::Block &block, const Refinement &refinement);

/* link_records.cpp. `fresh` is the whole structure as gemmi writes it, with the added links last. */
void add_links(gemmi::Structure &structure, AtomPairs bonds, bool to_mates);
void add_link_records(std::vector<std::string> &lines, const std::vector<std::string> &fresh,
                      const std::vector<gemmi::Connection> &added);
void add_link_records(gemmi::cif::Block &block, gemmi::cif::Block &fresh);

struct OwnedModel : AtomicModel {
    gemmi::Structure structure;    /* an atom's serial is its index in the fields */
    gemmi::cif::Document document; /* if it came from mmCIF */
    std::string pdb_text;          /* if it came from PDB */
    bool rearranged = false;       /* chains or models were added or removed */

    std::vector<double> xyzs, bs, us, occs;
    std::vector<int32_t> elements, deuteriums, conformers, residues, starts, mate_bonds;
    std::vector<const char *> residue_names;
    std::string warning_text;
};

int add_tls(OwnedModel &model); /* returns how many groups it added */

inline bool is_record(const std::string &line, std::initializer_list<const char *> names) {
    return std::any_of(names.begin(), names.end(), [&](const char *name) { return gemmi::starts_with(line, name); });
}

/* Returns the next number. */
inline int number_atoms(gemmi::Model &member, int first) {
    for (gemmi::CRA at : member.all())
        at.atom->serial = first++;
    return first;
}

inline const OwnedModel &owner_of(const AtomicModel *model) {
    return *static_cast<const OwnedModel *>(model);
}

} // namespace bridge

#endif
