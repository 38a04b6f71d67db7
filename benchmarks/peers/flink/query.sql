CREATE VIEW person AS ${person};
CREATE VIEW auction AS ${auction};
CREATE VIEW bid AS ${bid};
CREATE VIEW answer AS ${query};
